#include "model/units/core_state.hpp"

#include <algorithm>

#include "model/isa/checked_program.hpp"

namespace cubesim {

namespace {

/// The buffers of this thread's last cores, by space. Fresh ones would cost a page fault for every 4 KiB.
thread_local std::array<std::vector<ByteBuffer>, local_space_count> spare_buffers;
constexpr std::size_t max_spare_buffers = 2;  // a group has two UBs

ByteBuffer spare_or_new(std::vector<ByteBuffer>& spare, Bytes size) {
    if (spare.empty()) return ByteBuffer(size);
    ByteBuffer buffer = std::move(spare.back());
    spare.pop_back();
    return buffer.size() == size ? std::move(buffer) : ByteBuffer(size);
}

}  // namespace

CoreState::CoreState(ChipState& chip, CoreKind kind) : chip(chip) {
    for (std::size_t index = 0; index < local_space_count; ++index) {
        const auto space = static_cast<Space>(index);
        if (has_buffer(kind, space)) buffers_[index] = spare_or_new(spare_buffers[index], capacity_of(space, chip.soc));
    }
    if (has_buffer(kind, Space::l0c)) overflow.bound.resize(chip.soc.l0c_bytes / sum_fractal_bytes);
}

CoreState::~CoreState() {
    for (std::size_t index = 0; index < local_space_count; ++index) {
        if (buffers_[index].data() != nullptr && spare_buffers[index].size() < max_spare_buffers)
            spare_buffers[index].push_back(std::move(buffers_[index]));
    }
}

void CoreState::fill(std::byte value) {
    for (const ByteBuffer& buffer : buffers_) std::ranges::fill(buffer.span(), value);
}

}  // namespace cubesim
