// The memory transfer engines: MTE2 loads from global memory, MTE1 feeds L0, MTE3 stores.
#include <algorithm>
#include <cstring>

#include "base/numbers/elements.hpp"
#include "model/host/fractal_layout.hpp"
#include "model/units/units.hpp"

namespace cubesim {
namespace {

/// Integers wrap. The last element may be cut short, and then only the bytes that are there change.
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

}  // namespace

void execute(const Copy& op, CoreState& core) {
    std::byte* dst = core.at(op.dst);
    const std::byte* src = core.at(op.src);
    std::unique_lock lock(core.chip.atomic_adds, std::defer_lock);
    if (op.atomic) lock.lock();
    for (Count burst = 0; burst < op.bursts; ++burst, dst += op.dst_pitch, src += op.src_pitch) {
        if (op.atomic) {
            add_elements(op.atomic_type, dst, src, op.bytes, core.cast_overflow());
        } else {
            std::memmove(dst, src, op.bytes - op.surplus);
        }
    }
}

void execute(const Nd2Nz& op, CoreState& core) {
    store_strips(core.chip.host_isa, core.at(Space::l1, op.dst), op.height * data_block_bytes, core.at(op.src),
                 op.rows > 1 ? op.pitch : 0, op.rows, op.row_bytes);
}

void execute(const Fill& op, CoreState& core) { std::memset(core.at(Space::l1, op.dst), 0, op.bytes); }

void execute(const Load2d& op, CoreState& core) {
    const HostIsa isa = core.chip.host_isa;
    const bool to_l0a = op.dst.space == Space::l0a;
    if (op.transpose && !to_l0a) {
        return store_l0b_pairs(isa, l0b_pairs_of(op, core),
                               {core.at(Space::l1, op.src), data_block_bytes, op.src_stride * 2 * fractal_bytes});
    }
    for (Count i = 0; i < op.repeat; ++i) {
        std::byte* dst = core.at(op.dst + i * (op.gap + 1) * fractal_bytes);
        const std::byte* src = core.at(Space::l1, op.src + i * op.src_stride * (op.transpose ? 2 : 1) * fractal_bytes);
        if (op.transpose) {
            store_l0a_pair(isa, dst, dst + (op.pair_gap + 1) * fractal_bytes, src);
        } else if (to_l0a) {
            std::memcpy(dst, src, fractal_bytes);
        } else {
            store_l0b_fractal(isa, dst, src);
        }
    }
}

void execute(const Load3d& op, CoreState& core) {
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
    std::memcpy(core.at(op.table, 0), core.at(Space::l1, op.src), op.bytes);
}

}  // namespace cubesim
