#include "base/tensor.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "base/error.hpp"
#include "base/host/byte_buffer.hpp"

namespace cubesim {
namespace {

/// Calls move(dense index, view index, count, step) for runs of elements along the last axis. Where an earlier axis is
/// finer, the last two go in tiles, so that a transposition stays in cache.
template <class Move>
void for_each_run(std::span<const Elements> shape, std::span<const Elements> strides, Elements dense, Elements view,
                  const Move& move) {
    constexpr Elements tile = 64;
    if (shape.empty()) return move(dense, view, 1, 1);
    if (shape.size() == 1) return move(dense * shape[0], view, shape[0], strides[0]);
    if (shape.size() > 2 || strides[1] <= std::max<Elements>(strides[0], 1)) {
        for (Elements i = 0; i < shape[0]; ++i)
            for_each_run(shape.subspan(1), strides.subspan(1), dense * shape[0] + i, view + i * strides[0], move);
        return;
    }
    const Elements rows = shape[0];
    const Elements columns = shape[1];
    for (Elements top = 0; top < rows; top += tile) {
        for (Elements left = 0; left < columns; left += tile) {
            for (Elements row = top; row < std::min(top + tile, rows); ++row) {
                move((dense * rows + row) * columns + left, view + row * strides[0] + left * strides[1],
                     std::min(tile, columns - left), strides[1]);
            }
        }
    }
}

/// The steps are in elements.
void copy_run(std::byte* to, Elements to_step, const std::byte* from, Elements from_step, Elements count,
              Bytes element) {
    const auto copy_each = [=](auto size) {
        for (Elements i = 0; i < count; ++i) std::memcpy(to + i * to_step * size, from + i * from_step * size, size);
    };
    if (to_step == 1 && from_step == 1) return void(std::memcpy(to, from, count * element));
    switch (element) {
        case 1: return copy_each(std::integral_constant<Bytes, 1>());
        case 2: return copy_each(std::integral_constant<Bytes, 2>());
        case 4: return copy_each(std::integral_constant<Bytes, 4>());
        default: return copy_each(element);
    }
}

}  // namespace

void require_host_memory(Bytes bytes) {
    constexpr Bytes surely_there = 16 * mib;  // and asking takes two system calls
    if (bytes <= surely_there) return;
    rlimit address_space{};
    getrlimit(RLIMIT_AS, &address_space);
    const auto maximum = std::min<rlim_t>(address_space.rlim_cur, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE));
    if (std::cmp_greater(bytes, maximum))
        throw InputError("the values need {} bytes of memory, and there are {}", bytes, maximum);
}

Tensor Tensor::allocate(Shape shape, DType dtype) {
    const Bytes size = bytes_for(element_count(shape), dtype);
    require_host_memory(size);
    const auto buffer = std::make_shared<ByteBuffer>(size);
    return {std::move(shape), dtype, buffer->span(), buffer};
}

void require_filled(const Tensor& tensor) {
    constexpr std::size_t max_dimensions = 32;
    if (tensor.shape.size() > max_dimensions) throw InputError("it has more than {} dimensions", max_dimensions);
    if (std::ranges::count(tensor.shape, 0) > 0)
        throw InputError("it is empty: its shape is {}", shape_text(tensor.shape));
    const double wanted = approximate_count(tensor.shape) * row_of(tensor.dtype).bits / 8;
    if (wanted != tensor.bytes.size()) {
        throw InputError("{}{} {} takes {:.15g} bytes, but it has {}",
                         wanted > tensor.bytes.size() ? "it is cut short: " : "", name_of(tensor.dtype),
                         shape_text(tensor.shape), wanted, tensor.bytes.size());
    }
}

std::vector<std::int64_t> Tensor::integers() const {
    std::vector<std::int64_t> values(size());
    for (Elements index = 0; index < size(); ++index) values[index] = load<std::int64_t>(bytes.data(), index);
    return values;
}

Tensor Tensor::list_of(std::span<const Tensor> tensors) {
    Tensor list = tensors.front();
    list.shape.insert(list.shape.begin(), std::ssize(tensors));
    for (const Tensor& member : tensors) list.members.push_back(member.bytes.data());
    return list;
}

std::vector<float> Tensor::floats() const {
    std::vector<float> values(size());
    for (Elements i = 0; i < std::ssize(values); ++i)
        values[i] = is_float(dtype) ? as_float(i) : static_cast<float>(value_of(dtype, bits(i)));
    return values;
}

void gather_strided(std::byte* dense, const std::byte* view, const Shape& shape, const Shape& strides, Bytes element) {
    for_each_run(shape, strides, 0, 0, [=](Elements to, Elements from, Elements count, Elements step) {
        copy_run(dense + to * element, 1, view + from * element, step, count, element);
    });
}

void scatter_strided(std::byte* view, const std::byte* dense, const Shape& shape, const Shape& strides, Bytes element) {
    for_each_run(shape, strides, 0, 0, [=](Elements from, Elements to, Elements count, Elements step) {
        copy_run(view + to * element, step, dense + from * element, 1, count, element);
    });
}

Shape dense_strides(const Shape& shape) {
    Shape strides(shape.size(), 1);
    for (auto axis = std::ssize(shape) - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * shape[axis];
    return strides;
}

}  // namespace cubesim
