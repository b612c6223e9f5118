// A result takes the largest taint among its sources, which is as good a witness as any other.
#include "model/check/junk_rules.hpp"

#include <algorithm>

#include "model/check/shadow_buffer.hpp"
#include "model/host/int8_product.hpp"

namespace cubesim {
namespace {

Taint taint_in(const std::byte* bytes, Bytes count, Taint encoding = 0) {
    Taint found = untainted;
    for (Bytes i = 0; i < count; ++i) found = std::max<Taint>(found, load<Taint>(bytes, i) ^ encoding);
    return found;
}

Taint taint_in(DType dtype, const std::byte* array, Elements index = 0) {
    return taint_in(array + index * size_of(dtype), size_of(dtype));
}

Taint taint_in(const Scalar& scalar, CoreState& shadow) { return static_cast<Taint>(shadow.scalar(scalar.source)); }

Taint taint_in_scale(const Conversion& conversion, const std::byte* table, Elements column, CoreState& shadow) {
    if (conversion.per_channel) return taint_in(DType::uint64, table, column);
    return conversion.reads_register() ? taint_in(Register::scale, shadow) : untainted;
}

/// The cube ignores what lies beyond m, n and k, and its results there mean nothing.
std::vector<Taint> taints_of_rows(const Mmad& op, const Int8Product& product) {
    std::vector<Taint> rows(round_up(op.m, fractal_rows), never_written);
    std::fill_n(rows.begin(), op.m, untainted);
    for (Fractals step = 0; step < product.depth; ++step) {
        const Elements depths = std::min(block_bytes, bytes_for(op.k, op.operands) - step * block_bytes);
        for (Elements row = 0; row < op.m; ++row)
            rows[row] = std::max(rows[row], taint_in(product.a_row(row) + step * fractal_bytes, depths));
    }
    return rows;
}

std::vector<Taint> taints_of_columns(const Mmad& op, const Int8Product& product, const std::byte* biases) {
    std::vector<Taint> columns(round_up(op.n, fractal_rows), never_written);
    for (Elements column = 0; column < op.n; ++column)
        columns[column] = op.start == SumsFrom::bias_table ? taint_in(DType::int32, biases, column) : untainted;
    for (Fractals step = 0; step < product.depth; ++step) {
        const Elements depths = std::min(block_bytes, bytes_for(op.k, op.operands) - step * block_bytes);
        for (Fractals strip = 0; strip < product.columns; ++strip) {
            const std::byte* fractal = product.b_fractal(step, strip);
            if (taint_in(fractal, fractal_bytes, l0b_bias) == untainted) continue;
            for (Elements i = 0; i < depths * fractal_rows; ++i) {
                Taint& column = columns[strip * fractal_rows + i % fractal_rows];
                column =
                    std::max(column, taint_in(fractal + l0b_offset(i / fractal_rows, i % fractal_rows), 1, l0b_bias));
            }
        }
    }
    return columns;
}

}  // namespace

bool brings_junk(const Mmad& op, CoreState& /*shadow*/) { return op.m % fractal_rows != 0 || op.n % fractal_rows != 0; }
bool brings_junk(const Fixpipe& op, CoreState& shadow) {
    return op.conversion.reads_register() && taint_in(Register::scale, shadow) != untainted;
}
bool brings_junk(const L0cToUb& op, CoreState& shadow) {
    return op.conversion.reads_register() && taint_in(Register::scale, shadow) != untainted;
}
bool brings_junk(const VectorOp& op, CoreState& shadow) {
    return reads_scalar(op.opcode) && taint_in(op.scalar, shadow) != untainted;
}
bool brings_junk(const ScalarStore& op, CoreState& shadow) { return taint_in(op.src, shadow) != untainted; }
bool brings_junk(const ScalarOp& op, CoreState& shadow) {
    return taint_in(op.a, shadow) != untainted || taint_in(op.b, shadow) != untainted;
}

void spread_junk(const Copy& op, CoreState& shadow) {
    if (!op.atomic) return execute(op, shadow);
    for (Count burst = 0; burst < op.bursts; ++burst) {
        std::byte* dst = shadow.at(op.dst + burst * op.dst_pitch);
        const std::byte* src = shadow.at(op.src + burst * op.src_pitch);
        for (Bytes at = 0; at < op.bytes; at += size_of(op.atomic_type)) {
            const Bytes size = std::min(size_of(op.atomic_type), op.bytes - at);
            std::memset(dst + at, std::max(taint_in(dst + at, size), taint_in(src + at, size)), size);
        }
    }
}

void spread_junk(const Mmad& op, CoreState& shadow) {
    const Int8Product product{shadow.at(Space::l0a, op.a),  shadow.at(Space::l0b, op.b),
                              shadow.at(Space::l0c, op.c),  op.m,
                              ceil_div(op.n, fractal_rows), op.depth()};
    vectorised(shadow.chip.host_isa, [&] {
        const std::vector<Taint> rows = taints_of_rows(op, product);
        const std::vector<Taint> columns = taints_of_columns(op, product, shadow.at(Space::bias_table, 0));
        const std::uint32_t kept = op.start == SumsFrom::l0c ? ~0U : 0U;
        constexpr std::uint32_t in_every_byte = 0x01010101;
        for (Fractals strip = 0; strip < product.columns; ++strip) {
            for (Elements row = 0; row < std::ssize(rows); ++row) {
                std::byte* sums = product.c_row(row, strip);
                for (Elements j = 0; j < fractal_rows; ++j) {
                    const std::uint32_t added = std::max(rows[row], columns[strip * fractal_rows + j]) * in_every_byte;
                    store(sums, j, std::max(load<std::uint32_t>(sums, j) & kept, added));
                }
            }
        }
    });
}

void spread_junk(const Fixpipe& op, CoreState& shadow) {
    const Bytes size = size_of(op.conversion.to);
    for (Elements column = 0; column < op.n; ++column) {
        const Taint scale = taint_in_scale(op.conversion, shadow.at(Space::fixpipe_buffer, 0), column, shadow);
        for (Elements row = 0; row < op.m; ++row) {
            std::byte* dst = shadow.at(op.dst + (row * op.pitch + column * size));
            const std::byte* sums = shadow.at(Space::l0c, op.src + sum_row_offset(op.m, row, column));
            const Taint before = op.atomic ? taint_in(dst, size) : untainted;
            std::memset(dst, std::max({before, scale, taint_in(DType::int32, sums, column % fractal_rows)}), size);
        }
    }
}

void spread_junk(const L0cToUb& op, CoreState& shadow) {
    const Bytes size = size_of(op.conversion.to);
    const std::byte* table = op.conversion.per_channel ? shadow.at(Space::ub, op.table) : nullptr;
    for (Elements column = 0; column < op.strips * fractal_rows; ++column) {
        const Taint scale = taint_in_scale(op.conversion, table, column, shadow);
        for (Elements row = 0; row < op.rows; ++row) {
            const std::byte* sums = shadow.at(Space::l0c, op.src + sum_row_offset(op.rows, row, column));
            std::byte* results = shadow.at(Space::ub, converted_row_offset(op, column / fractal_rows, row));
            std::memset(results + column % fractal_rows * size,
                        std::max(scale, taint_in(DType::int32, sums, column % fractal_rows)), size);
        }
    }
}

void spread_junk(const VectorOp& op, CoreState& shadow) {
    if (op.form() == VectorForm::spread || op.form() == VectorForm::copy) return execute(op, shadow);
    const bool reduces = op.form() == VectorForm::reduce;
    const Taint scalar = reads_scalar(op.opcode) ? taint_in(op.scalar, shadow) : untainted;
    for (Count repeat = 0; repeat < op.repeats; ++repeat) {
        const auto lane_of = [&](const VectorOperand& operand, DType dtype, Elements lane) {
            return shadow.at(Space::ub, lane_offset(operand, repeat, lane * size_of(dtype)));
        };
        Taint result = scalar;
        for (Elements lane = 0; lane < op.lanes; ++lane) {
            if (!reduces) result = scalar;
            if (reads_a(op.opcode)) result = std::max(result, taint_in(op.from, lane_of(op.a, op.from, lane)));
            if (reads_b(op.opcode)) result = std::max(result, taint_in(op.from, lane_of(op.b, op.from, lane)));
            if (!reduces) std::memset(lane_of(op.dst, op.to, lane), result, size_of(op.to));
        }
        if (reduces) std::memset(lane_of(op.dst, op.to, 0), result, size_of(op.to));
    }
}

void spread_junk(const ScalarLoad& op, CoreState& shadow) {
    shadow.scalar(op.dst) = taint_in(op.dtype, shadow.at(op.src));
}

void spread_junk(const ScalarStore& op, CoreState& shadow) {
    std::memset(shadow.at(Space::ub, op.dst), taint_in(op.src, shadow), size_of(op.dtype));
}

void spread_junk(const ScalarOp& op, CoreState& shadow) {
    shadow.scalar(op.dst) = std::max(taint_in(op.a, shadow), taint_in(op.b, shadow));
}

}  // namespace cubesim
