#include "model/check/junk_tracker.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "model/host/int8_product.hpp"
#include "model/isa/footprint.hpp"
#include "model/isa/legality.hpp"
#include "model/units/units.hpp"

namespace cubesim {
namespace {

constexpr std::byte junk{0xFF};
constexpr std::byte data{0};

std::byte junk_in(const std::byte* bytes, Bytes count) {
    std::byte found = data;
    for (Bytes i = 0; i < count; ++i) found |= bytes[i];
    return found;
}

std::byte junk_in(DType dtype, const std::byte* array, Elements index) {
    return junk_in(array + index * size_of(dtype), size_of(dtype));
}

void mark_padding(const MatrixShape& shape, std::byte* nz) {
    for (Count batch = 0; batch < shape.batches; ++batch, nz += shape.matrix_bytes(Format::nz)) {
        for (Elements row = 0; row < shape.nz_height(); ++row) {
            for (Bytes column = row < shape.rows ? shape.row_bytes : 0; column < round_up(shape.row_bytes, block_bytes);
                 ++column) {
                nz[nz_offset(shape.nz_height(), row, column)] = junk;
            }
        }
    }
}

template <class Move>
void spread(const Move& op, CoreState& shadow) {
    if constexpr (requires { execute(op, shadow); }) execute(op, shadow);
}

void spread(const Copy& op, CoreState& shadow) {
    if (!op.atomic) return execute(op, shadow);
    for (Count burst = 0; burst < op.bursts; ++burst) {
        for (Bytes i = 0; i < op.bytes; ++i)
            *shadow.at(op.dst + (burst * op.dst_pitch + i)) |= *shadow.at(op.src + (burst * op.src_pitch + i));
    }
}

void spread(const Mmad& op, CoreState& shadow) {
    const Int8Product product{shadow.at(Space::l0a, op.a),  shadow.at(Space::l0b, op.b),
                              shadow.at(Space::l0c, op.c),  op.m,
                              ceil_div(op.n, fractal_rows), ceil_div(op.k, fractal_depth)};
    // The cube ignores what lies beyond m, n and k, and its results there mean nothing.
    std::vector<std::byte> rows(round_up(op.m, fractal_rows), junk);
    std::vector<std::byte> columns(round_up(op.n, fractal_rows), junk);
    std::fill_n(rows.begin(), op.m, data);
    std::fill_n(columns.begin(), op.n, data);
    for (Fractals step = 0; step < product.depth; ++step) {
        const Elements depths = std::min(fractal_depth, op.k - step * fractal_depth);
        for (Elements row = 0; row < op.m; ++row)
            rows[row] |= junk_in(product.a_row(row) + step * fractal_bytes, depths);
        for (Fractals strip = 0; strip < product.columns; ++strip) {
            const std::byte* fractal = product.b_fractal(step, strip);
            const auto only_data = [](std::byte byte) { return byte ^ std::byte{l0b_bias}; };
            std::byte any = data;
            for (Bytes i = 0; i < fractal_bytes; ++i) any |= only_data(fractal[i]);
            for (Elements i = 0; any != data && i < depths * fractal_rows; ++i) {
                columns[strip * fractal_rows + i % fractal_rows] |=
                    only_data(fractal[l0b_offset(i / fractal_rows, i % fractal_rows)]);
            }
        }
    }
    for (Elements column = 0; column < std::ssize(columns); ++column) {
        if (op.start == SumsFrom::bias_table)
            columns[column] |= junk_in(DType::int32, shadow.at(Space::bias_table, 0), column);
    }
    const std::uint32_t kept = op.start == SumsFrom::l0c ? ~0U : 0U;
    for (Fractals strip = 0; strip < product.columns; ++strip) {
        for (Elements row = 0; row < std::ssize(rows); ++row) {
            std::byte* sums = product.c_row(row, strip);
            for (Elements j = 0; j < fractal_rows; ++j) {
                const bool tainted = (rows[row] | columns[strip * fractal_rows + j]) != data;
                store(sums, j, (load<std::uint32_t>(sums, j) & kept) | (tainted ? ~0U : 0U));
            }
        }
    }
}

std::byte junk_in_converted(const Conversion& conversion, const std::byte* sums, const std::byte* table,
                            Elements column, CoreState& shadow) {
    const std::byte sum = junk_in(DType::int32, sums, column % fractal_rows);
    if (conversion.to == DType::int32) return sum;
    return sum | (conversion.per_channel ? junk_in(DType::uint64, table, column)
                                         : static_cast<std::byte>(shadow.scalar(Register::scale)));
}

void spread(const Fixpipe& op, CoreState& shadow) {
    const Bytes size = size_of(op.conversion.to);
    for (Elements row = 0; row < op.m; ++row) {
        for (Elements column = 0; column < op.n; ++column) {
            std::byte* dst = shadow.at(op.dst + (row * op.pitch + column * size));
            const std::byte* sums = shadow.at(Space::l0c, op.src + sum_row_offset(op.m, row, column));
            const std::byte converted =
                junk_in_converted(op.conversion, sums, shadow.at(Space::fixpipe_buffer, 0), column, shadow);
            std::fill_n(dst, size, op.atomic ? converted | junk_in(dst, size) : converted);
        }
    }
}

void spread(const L0cToUb& op, CoreState& shadow) {
    const Bytes size = size_of(op.conversion.to);
    for (Elements column = 0; column < op.strips * fractal_rows; ++column) {
        for (Elements row = 0; row < op.rows; ++row) {
            const std::byte* sums = shadow.at(Space::l0c, op.src + sum_row_offset(op.rows, row, column));
            std::fill_n(shadow.at(Space::ub,
                                  converted_row_offset(op, column / fractal_rows, row) + column % fractal_rows * size),
                        size, junk_in_converted(op.conversion, sums, shadow.at(Space::ub, op.table), column, shadow));
        }
    }
}

std::byte junk_in(const Scalar& scalar, CoreState& shadow) {
    return static_cast<std::byte>(shadow.scalar(scalar.source));
}

void spread(const VectorOp& op, CoreState& shadow) {
    const VectorForm form = row_of(op.opcode).form;
    if (form == VectorForm::spread || form == VectorForm::copy) return execute(op, shadow);
    const std::byte scalar = reads_scalar(op.opcode) ? junk_in(op.scalar, shadow) : data;
    for (Count repeat = 0; repeat < op.repeats; ++repeat) {
        const auto lane_of = [&](const VectorOperand& operand, DType dtype, Elements lane) {
            return shadow.at(Space::ub, lane_offset(operand, repeat, lane * size_of(dtype)));
        };
        std::byte so_far = data;
        for (Elements lane = 0; lane < op.lanes; ++lane) {
            std::byte result = scalar;
            if (reads_a(op.opcode)) result |= junk_in(op.from, lane_of(op.a, op.from, lane), 0);
            if (reads_b(op.opcode)) result |= junk_in(op.from, lane_of(op.b, op.from, lane), 0);
            so_far |= result;
            if (form != VectorForm::reduce) std::fill_n(lane_of(op.dst, op.to, lane), size_of(op.to), result);
        }
        if (form == VectorForm::reduce) std::fill_n(lane_of(op.dst, op.to, 0), size_of(op.to), so_far);
    }
}

void spread(const ScalarStore& op, CoreState& shadow) {
    std::fill_n(shadow.at(Space::ub, op.dst), size_of(op.dtype), junk_in(op.src, shadow));
}

void spread(const ScalarOp& op, CoreState& shadow) {
    shadow.scalar(op.dst) = shadow.scalar(op.a.source) | shadow.scalar(op.b.source);
}

void spread(const ScalarLoad& op, CoreState& shadow) {
    shadow.scalar(op.dst) = junk_in(op.dtype, shadow.at(op.src), 0) == data ? 0 : ~0ULL;
}

}  // namespace

ShadowMemory::ShadowMemory(const Soc& soc, std::span<const Region> regions) : regions_(regions), chip_{soc} {
    for (const Region& region : regions) {
        const ByteBuffer& bytes = bytes_.emplace_back(region.bytes());
        std::ranges::fill(bytes.span(), region.is_input() ? data : junk);
        if (region.format == Format::nz) mark_padding(region.shape, bytes.data());
        chip_.regions.push_back(bytes.data());
    }
}

void ShadowMemory::check_outputs() const {
    for (std::size_t index = 0; index < regions_.size(); ++index) {
        if (regions_[index].role != Role::output) continue;
        const std::span<const std::byte> bytes = bytes_[index].span();
        const auto first = std::ranges::find_if(bytes, [](std::byte byte) { return byte != data; });
        if (first == bytes.end()) continue;
        throw ProgramError("{}+{} is never written, or depends on bytes that never were", regions_[index].name,
                           first - bytes.begin());
    }
}

JunkTracker::JunkTracker(ShadowMemory& memory, CoreKind kind) : shadow_(memory.chip(), kind) {
    shadow_.fill(junk);
    for (Count number = 1; number < register_count; ++number) shadow_.scalar(numbered_register(number)) = ~0ULL;
}

void JunkTracker::follow(const Instruction& instruction) {
    vectorised(shadow_.chip.host_isa, [&] { std::visit([&](const auto& op) { spread(op, shadow_); }, instruction); });
}

}  // namespace cubesim
