// The ways out of L1: into the cube's operand buffers, and into its tables.
#include <cstring>

#include "model/host/fractal_layout.hpp"
#include "model/host/lane_casts.hpp"
#include "model/units/units.hpp"

namespace cubesim {
namespace {

/// L0A holds a row of the result's fractals together, and L0B a step of k, which is a row of the window's.
void transpose_window(const Load3d& op, CoreState& core) {
    const Fractals down = op.rows / fractal_rows;
    const Fractals across = op.columns / data_block_bytes;
    for (Fractals row = 0; row < down; ++row) {
        for (Fractals column = 0; column < across; ++column) {
            const Fractals place = op.space == Space::l0a ? column * down + row : row * across + column;
            const Bytes inside =
                nz_offset(op.height, op.first_row + row * fractal_rows, op.first_column + column * data_block_bytes);
            load_tile(core.chip.host_isa, op.space, DType::float16, core.at(op.space, op.dst + place * fractal_bytes),
                      0, core.at(Space::l1, op.src + inside));
        }
    }
}

}  // namespace

void load_tile(HostIsa isa, Space space, std::optional<DType> transposed, std::byte* dst, Bytes pitch,
               const std::byte* src) {
    const bool is_a = space == Space::l0a;
    if (!transposed) return is_a ? store_l0a_fractals(isa, dst, {src}) : store_l0b_fractals(isa, dst, {src});
    if (transposed == DType::int8)
        return is_a ? store_l0a_pairs(isa, {dst, pitch}, {src}) : store_l0b_pairs(isa, {dst, pitch}, {src});
    if (transposed == DType::int4) return store_l0b_int4_tile(isa, dst, pitch, src);
    const HalfFractal fractal = transposed_fractal(isa, src);
    load_tile(isa, space, std::nullopt, dst, pitch, reinterpret_cast<const std::byte*>(fractal.data()));
}

void execute(const Load2d& op, CoreState& core) {
    const std::optional<DType> transposed = op.transpose ? std::optional(op.elements) : std::nullopt;
    const Bytes src_pitch = op.src_stride * op.fractals_per_repeat() * fractal_bytes;
    for (Count i = 0; i < op.repeat; ++i) {
        load_tile(core.chip.host_isa, op.dst.space, transposed, core.at(op.dst + i * (op.gap + 1) * fractal_bytes),
                  (op.pair_gap + 1) * fractal_bytes, core.at(Space::l1, op.src + i * src_pitch));
    }
}

void execute(const Load3d& op, CoreState& core) {
    if (op.transposes()) return transpose_window(op, core);
    for (Count row = 0; row < op.rows; row += fractal_rows) {
        const std::byte* src = core.at(Space::l1, op.src + nz_offset(op.height, op.first_row + row, op.first_column));
        store_l0a_fractals(core.chip.host_isa, core.at(Space::l0a, op.dst + row * op.columns),
                           {src, data_block_bytes, op.height * data_block_bytes, op.columns / data_block_bytes});
    }
}

void execute(const LoadTable& op, CoreState& core) {
    std::byte* dst = core.at(op.table, op.dst);
    const std::byte* src = core.at(Space::l1, op.src);
    if (op.widens) return widen_lanes(core.chip.host_isa, dst, src, DType::float16, op.bytes / float_bytes);
    std::memcpy(dst, src, op.bytes);
}

}  // namespace cubesim
