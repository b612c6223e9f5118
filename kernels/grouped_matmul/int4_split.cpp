#include "kernels/grouped_matmul/int4_split.hpp"

#include <utility>

namespace cubesim {
namespace {

// Queues take the lowest ids, and these the highest.
constexpr Flag split_row_free{Pipe::vector, Pipe::mte2, 7, "x row free"};
constexpr Flag split_high_free{Pipe::mte3, Pipe::vector, 6, "high free"};
constexpr Flag split_low_free{Pipe::mte3, Pipe::vector, 7, "low free"};

}  // namespace

TensorView Int4Split::take(DType dtype, Elements count) {
    const TensorView buffer = TensorView::at(in_ub(used_), {dtype, count});
    used_ = buffer.end;
    return buffer;
}

void Int4Split::begin() {
    const bool was_ordering = std::exchange(core_.orders_vector_ops, true);
    core_.dup(mask_, float{0x0F0F});
    core_.orders_vector_ops = was_ordering;
    for (const Flag& flag : {split_row_free, split_high_free, split_low_free}) core_.emit(SetFlag{flag});
}

void Int4Split::split(const TensorView& dst, const TensorView& src) {
    const bool was_ordering = std::exchange(core_.orders_vector_ops, true);
    const TensorView target = dst.as({DType::int4, {2, k_}});
    const TensorType pairs{DType::int16, k_ / 2};
    core_.emit(WaitFlag{split_row_free});
    core_.copy(row_, src);
    core_.sync(Pipe::mte2, Pipe::vector, "x row ready");
    core_.cast(halves_, row_);
    core_.muls(halves_, halves_, 1.0F / 16);
    store(target.row(0), high_, split_high_free, Rounding::floor);

    core_.bit_and(masked_.as(pairs), row_.as(pairs), mask_.broadcast());
    core_.emit(SetFlag{split_row_free});
    core_.cast(halves_, masked_);
    core_.adds(halves_, halves_, -8.0F);
    store(target.row(1), low_, split_low_free, Rounding::even);
    core_.orders_vector_ops = was_ordering;
}

void Int4Split::store(const TensorView& dst, const TensorView& packed, const Flag& is_free, Rounding rounding) {
    core_.emit(WaitFlag{is_free});
    core_.orders_vector_ops = false;
    core_.cast(packed, halves_, rounding);
    core_.orders_vector_ops = true;
    core_.sync(Pipe::vector, Pipe::mte3, "int4 ready");
    core_.copy(dst, packed);
    core_.emit(SetFlag{is_free});
}

void Int4Split::end() {
    for (const Flag& flag : {split_row_free, split_high_free, split_low_free}) core_.emit(WaitFlag{flag});
}

}  // namespace cubesim
