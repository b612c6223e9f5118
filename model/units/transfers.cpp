// The memory transfer engines: MTE2 loads from global memory, and MTE3 stores.
#include <algorithm>
#include <cstring>

#include "base/numbers/elements.hpp"
#include "model/host/fractal_layout.hpp"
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

}  // namespace cubesim
