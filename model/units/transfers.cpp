// The memory transfer engines: MTE2 loads from global memory, MTE1 feeds L0, MTE3 stores.
#include <algorithm>
#include <cstring>

#include "base/numbers/elements.hpp"
#include "model/host/fractal_layout.hpp"
#include "model/host/lane_casts.hpp"
#include "model/units/units.hpp"

namespace cubesim {
namespace {

/// Junk is NaN in every float type, so that a result that depends on it shows.
void fill_around_burst(const Copy& op, std::byte* dst) {
    const auto pattern = static_cast<std::uint32_t>(op.filler == Filler::junk ? UINT32_MAX : op.pattern);
    const auto fill = [&](Bytes first, Bytes end) {
        for (Bytes at = first; at < end; ++at) dst[at] = static_cast<std::byte>(pattern >> at % 4 * 8);
    };
    fill(0, op.left_padding);
    fill(op.left_padding + op.bytes, target_of(op).bytes);
}

void store_fractal(CoreState& core, const Address& dst, const std::byte* src) {
    if (dst.space == Space::l0a) {
        std::memcpy(core.at(dst), src, fractal_bytes);
    } else {
        store_l0b_fractal(core.chip.host_isa, core.at(dst), src);
    }
}

void store_transposed_fractal(CoreState& core, const Address& dst, const std::byte* src) {
    const HalfFractal fractal = transposed_fractal(core.chip.host_isa, src);
    store_fractal(core, dst, reinterpret_cast<const std::byte*>(fractal.data()));
}

/// L0A holds a row of the result's fractals together, and L0B a step of k, which is a row of the window's.
void transpose_window(const Load3d& op, CoreState& core) {
    const Fractals down = op.rows / fractal_rows;
    const Fractals across = op.columns / data_block_bytes;
    for (Fractals row = 0; row < down; ++row) {
        for (Fractals column = 0; column < across; ++column) {
            const Fractals place = op.space == Space::l0a ? column * down + row : row * across + column;
            const Bytes inside =
                nz_offset(op.height, op.first_row + row * fractal_rows, op.first_column + column * data_block_bytes);
            store_transposed_fractal(core, {op.space, op.dst + place * fractal_bytes},
                                     core.at(Space::l1, op.src + inside));
        }
    }
}

}  // namespace

void add_elements(DType dtype, std::byte* dst, const std::byte* src, Bytes bytes, OverflowMode mode) {
    for (Bytes at = 0; at < bytes; at += size_of(dtype)) {
        const Bytes size = std::min(size_of(dtype), bytes - at);
        std::uint32_t sum = 0;
        if (is_float(dtype)) {
            sum = float_bits(dtype, with_device_nan(load_float(dtype, dst + at) + load_float(dtype, src + at)), mode);
        } else {
            std::uint32_t addend = 0;
            std::memcpy(&sum, dst + at, size);
            std::memcpy(&addend, src + at, size);
            sum += addend;
        }
        std::memcpy(dst + at, &sum, size);
    }
}

void execute(const Copy& op, CoreState& core) {
    std::byte* dst = core.at(op.dst);
    const std::byte* src = core.at(op.src);
    std::unique_lock lock(core.chip.atomic_adds, std::defer_lock);
    if (op.atomic) lock.lock();
    for (Count burst = 0; burst < op.bursts; ++burst, dst += op.dst_pitch, src += op.src_pitch) {
        if (op.atomic) {
            add_elements(op.atomic_type, dst, src, op.bytes, core.cast_overflow());
        } else {
            std::memmove(dst + op.left_padding, src, op.bytes - op.surplus);
            if (op.filler != Filler::none) fill_around_burst(op, dst);
        }
    }
}

void execute(const Nd2Nz& op, CoreState& core) {
    const Count together = op.has_dense_strips() ? op.rows : 1;
    const Bytes pitch = op.rows > 1 ? op.pitch : 0;
    for (Count row = 0; row < op.rows; row += together) {
        store_strips(core.chip.host_isa, core.at(Space::l1, op.dst + row * op.row_stride * data_block_bytes),
                     op.height * data_block_bytes, core.at(op.src + row * pitch), pitch, together, op.row_bytes);
    }
}

void execute(const Fill& op, CoreState& core) { std::memset(core.at(Space::l1, op.dst), 0, op.bytes); }

void execute(const Load2d& op, CoreState& core) {
    const HostIsa isa = core.chip.host_isa;
    if (op.transpose && op.elements == DType::int8 && op.dst.space == Space::l0b) {
        return store_l0b_pairs(isa, l0b_pairs_of(op, core),
                               {core.at(Space::l1, op.src), data_block_bytes, op.src_stride * 2 * fractal_bytes});
    }
    const Bytes src_pitch = op.src_stride * op.fractals_per_repeat() * fractal_bytes;
    const Bytes next_part = (op.pair_gap + 1) * fractal_bytes;
    for (Count i = 0; i < op.repeat; ++i) {
        const Address dst = op.dst + i * (op.gap + 1) * fractal_bytes;
        const std::byte* src = core.at(Space::l1, op.src + i * src_pitch);
        if (!op.transpose) {
            store_fractal(core, dst, src);
        } else if (op.elements == DType::int8) {
            store_l0a_pair(isa, core.at(dst), core.at(dst + next_part), src);
        } else if (op.elements == DType::int4) {
            store_l0b_int4_tile(isa, core.at(dst), next_part, src);
        } else {
            store_transposed_fractal(core, dst, src);
        }
    }
}

void execute(const Load3d& op, CoreState& core) {
    if (op.transposes()) return transpose_window(op, core);
    vectorised(core.chip.host_isa, [&] {
        std::byte* dst = core.at(Space::l0a, op.dst);
        for (Count row = op.first_row; row < op.first_row + op.rows; row += fractal_rows) {
            for (Bytes column = op.first_column; column < op.first_column + op.columns; column += data_block_bytes) {
                std::memcpy(dst, core.at(Space::l1, op.src + nz_offset(op.height, row, column)), fractal_bytes);
                dst += fractal_bytes;
            }
        }
    });
}

void execute(const LoadTable& op, CoreState& core) {
    std::byte* dst = core.at(op.table, op.dst);
    const std::byte* src = core.at(Space::l1, op.src);
    if (op.widens) return widen_lanes(core.chip.host_isa, dst, src, DType::float16, op.bytes / float_bytes);
    std::memcpy(dst, src, op.bytes);
}

}  // namespace cubesim
