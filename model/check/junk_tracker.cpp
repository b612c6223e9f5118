#include "model/check/junk_tracker.hpp"

#include <algorithm>

#include "base/interrupt.hpp"
#include "base/tensor.hpp"
#include "model/check/junk_rules.hpp"
#include "model/host/fractal_layout.hpp"
#include "model/isa/checked_program.hpp"

namespace cubesim {
namespace {

/// The taint of junk whose source is not on record.
constexpr Taint unknown_source = never_written - 1;

bool has_nz_padding(const Region& region) { return region.bytes() != region.shape.bytes(Format::nd); }

void mark_nz_padding(const MatrixShape& shape, ShadowBuffer& buffer) {
    const Bytes strip_bytes = shape.nz_height() * block_bytes;
    const Count strips = ceil_div(shape.row_bytes, block_bytes);
    const Bytes used = shape.rows * block_bytes;
    if (used < strip_bytes)
        buffer.mark({"rows", Use::write, in_gm(0, used), strip_bytes - used, shape.batches * strips, strip_bytes},
                    never_written);
    const Bytes ragged = shape.row_bytes % block_bytes;
    for (Count batch = 0; ragged > 0 && batch < shape.batches; ++batch) {
        const Address last_strip = in_gm(0, ((batch + 1) * strips - 1) * strip_bytes);
        buffer.mark({"columns", Use::write, last_strip + ragged, block_bytes - ragged, shape.rows, block_bytes},
                    never_written);
        check_interrupt();
    }
}

}  // namespace

ShadowMemory::ShadowMemory(const Soc& soc, std::span<const Region> regions) : regions_(regions), chip_{soc} {
    for (const Region& region : regions) {
        // No byte of an input without padding is ever spelt out.
        const Bytes shadowed = region.is_input() && !has_nz_padding(region) ? 0 : region.bytes();
        require_host_memory(shadowed);
        std::byte* bytes = bytes_.emplace_back(shadowed).data();
        chip_.regions.push_back(bytes);
        buffers_.emplace_back(bytes, shadowed, block_bytes, region.is_input());
        if (region.is_input() && shadowed > 0) mark_nz_padding(region.shape, buffers_.back());
    }
}

Taint ShadowMemory::taint_for(Count line) {
    if (line == 0) return never_written;
    const auto known = std::ranges::find(source_lines_, line);
    if (known != source_lines_.end()) return static_cast<Taint>(known - source_lines_.begin() + 1);
    if (source_lines_.size() + 1 == unknown_source) return unknown_source;
    source_lines_.push_back(line);
    return static_cast<Taint>(source_lines_.size());
}

void ShadowMemory::check_outputs() {
    for (std::size_t index = 0; index < regions_.size(); ++index) {
        const Region& region = regions_[index];
        const std::optional<ShadowBuffer::Junk> junk =
            region.role == Role::output ? buffers_[index].first_junk() : std::nullopt;
        if (!junk) continue;
        if (junk->taint < unknown_source) {
            throw error_at(source_lines_[junk->taint - 1],
                           "{}+{} depends on bytes that this line reads, but that were never written", region.name,
                           junk->offset);
        }
        throw error_at(region.line, "{}+{} is never written, or depends on bytes that never were", region.name,
                       junk->offset);
    }
}

JunkTracker::JunkTracker(ShadowMemory& memory, CoreKind kind) : memory_(memory), shadow_(memory.chip(), kind) {
    for (std::size_t index = 0; index < local_space_count; ++index) {
        const auto space = static_cast<Space>(index);
        if (!has_buffer(kind, space)) continue;
        buffers_[index].emplace(shadow_.at(space, 0), capacity_of(space, shadow_.chip.soc), alignment_of(space), false,
                                space == Space::l0b ? l0b_bias : 0);
    }
    for (Count number = 1; number < register_count; ++number) shadow_.scalar(numbered_register(number)) = never_written;
}

ShadowBuffer& JunkTracker::buffer_of(const Access& access) {
    const Address& start = access.start;
    return start.space == Space::gm ? memory_.buffer(start.region) : *buffers_[static_cast<std::size_t>(start.space)];
}

/// From data comes data. Only an instruction that meets junk, or makes some, is followed byte by byte.
template <class Op>
void JunkTracker::follow_operation(const Op& op, Count line) {
    bool only_data = !brings_junk(op, shadow_);
    for_each_access(op, [&](const Access& access) {
        only_data = only_data && (access.use == Use::write || buffer_of(access).holds_data(access));
    });
    if (only_data) {
        for_each_access(op, [&](const Access& access) {
            if (access.use == Use::write) buffer_of(access).mark(access, untainted);
        });
    } else {
        for_each_access(op, [&](const Access& access) { buffer_of(access).spell_out(access); });
        spread_junk(op, shadow_);
        for_each_access(op, [&](const Access& access) {
            if (access.use != Use::read) buffer_of(access).sum_up(access, memory_.taint_for(line));
        });
    }
    if constexpr (std::is_same_v<Op, Copy>) {
        const Access surplus{"dst", Use::write, op.dst + (op.bytes - op.surplus), op.surplus};
        if (op.surplus > 0) buffer_of(surplus).mark(surplus, memory_.taint_for(line));
    }
    if constexpr (std::is_same_v<Op, ScalarLoad> || std::is_same_v<Op, ScalarOp>) {
        std::uint64_t& taint = shadow_.scalar(op.dst);
        if (only_data) taint = untainted;
        if (taint == never_written) taint = memory_.taint_for(line);
    }
}

void JunkTracker::follow(const Instruction& instruction) {
    std::visit([&](const auto& op) { follow_operation(op, instruction.line); }, instruction);
}

}  // namespace cubesim
