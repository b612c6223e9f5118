#include "model/run/deferred_l1.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "model/host/fractal_layout.hpp"

namespace cubesim {
namespace {

/// More than a kernel has buffers. It bounds the time to search them.
constexpr std::size_t max_deferred_loads = 16;

void copy_to_strips(const InputLoad& load, CoreState& core) {
    const auto& [target, source, is_made] = load;
    std::byte* l1 = core.at(target.start);
    const Bytes filled = source.rows * data_block_bytes;
    if (!source.is_blocked())
        store_strips(core.chip.host_isa, l1, target.pitch, source.start, source.pitch, source.rows, source.bytes);
    for (Count strip = 0; strip < target.rows; ++strip, l1 += target.pitch) {
        if (source.is_blocked()) std::memcpy(l1, source.start + strip * source.strip_pitch, filled);
        std::memset(l1 + filled, 0, target.bytes - filled);
    }
}

}  // namespace

void DeferredL1::defer(InputLoad load, CoreState& core) {
    load.target = padded(load, core.chip.soc);
    std::erase_if(loads_, [&](const InputLoad& earlier) { return covers(load.target, earlier.target); });
    if (loads_.size() == max_deferred_loads) {
        make(0, core);
        loads_.erase(loads_.begin());
    }
    loads_.push_back(load);
}

const InputLoad* DeferredL1::latest_load_under(const Access& access) const {
    const auto load = std::find_if(loads_.rbegin(), loads_.rend(),
                                   [&](const InputLoad& each) { return spans_meet(each.target, access); });
    return load == loads_.rend() ? nullptr : &*load;
}

void DeferredL1::prepare(const Access& access, CoreState& core) {
    const auto is_under = [&](const InputLoad& load) { return spans_meet(load.target, access); };
    // Making a load removes older ones, so they are counted from the end.
    for (std::size_t later = 0; later < loads_.size(); ++later) {
        if (const std::size_t index = loads_.size() - 1 - later; is_under(loads_[index])) make(index, core);
    }
    if (access.use == Use::read) return;
    std::erase_if(loads_, is_under);
    note_write(access);
}

/// The loads of L0 take whole tiles, which reach beyond a load of ragged rows. What lies there can count as zeros if it
/// is known to be, or has never been written and so may be anything.
Access DeferredL1::padded(const InputLoad& load, const Soc& soc) const {
    Access whole = load.target;
    whole.bytes = std::min(whole.pitch, round_up(whole.bytes, fractal_depth(DType::int4) * data_block_bytes));
    if (whole.bytes <= load.target.bytes || whole.end() > soc.l1_bytes || spans_meet(whole, written_))
        return load.target;
    Access padding = whole;
    padding.start.offset += load.target.bytes;
    padding.bytes -= load.target.bytes;
    const auto fills_padding = [&](const InputLoad& other) {
        Access filled = other.target;
        filled.bytes = other.source.rows * data_block_bytes;
        return overlap(padding, filled);
    };
    return std::ranges::any_of(loads_, fills_padding) ? load.target : whole;
}

void DeferredL1::note_write(const Access& access) {
    const Bytes first =
        written_.bytes == 0 ? access.start.offset : std::min(written_.start.offset, access.start.offset);
    written_.bytes = std::max(written_.end(), access.end()) - first;
    written_.start.offset = first;
}

void DeferredL1::settle(CoreState& core) {
    for (; !loads_.empty(); loads_.erase(loads_.begin())) make(0, core);
}

/// The older loads under it are made first, and then no longer say what L1 holds.
void DeferredL1::make(std::size_t index, CoreState& core) {
    if (std::exchange(loads_[index].is_made, true)) return;
    const InputLoad load = loads_[index];
    for (std::size_t later = loads_.size() - index; later < loads_.size();) {
        if (!spans_meet(loads_[loads_.size() - 1 - later].target, load.target)) {
            ++later;
            continue;
        }
        make(loads_.size() - 1 - later, core);
        loads_.erase(loads_.end() - 1 - static_cast<std::ptrdiff_t>(later));
    }
    copy_to_strips(load, core);
    note_write(load.target);
}

}  // namespace cubesim
