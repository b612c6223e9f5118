#include "model/units/core_state.hpp"

#include <algorithm>

#include "model/isa/checked_program.hpp"

namespace cubesim {

CoreState::CoreState(ChipState& chip, CoreKind kind) : chip(chip) {
    for (std::size_t index = 0; index < local_space_count; ++index) {
        const auto space = static_cast<Space>(index);
        if (has_buffer(kind, space)) buffers_[index] = ByteBuffer(capacity_of(space, chip.soc));
    }
    overflow.bound.resize(chip.soc.l0c_bytes / sum_fractal_bytes);
}

void CoreState::fill(std::byte value) {
    for (const ByteBuffer& buffer : buffers_) std::ranges::fill(buffer.span(), value);
}

}  // namespace cubesim
