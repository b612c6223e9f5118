#include "sim/memory_system.hpp"

#include <algorithm>

#include "sim/costs.hpp"

namespace cubesim {
namespace {

/// The workspace is written and read again all the time, so it never leaves L2.
Bytes free_capacity(const Soc& soc, std::span<const Region> regions) {
    Bytes workspace = 0;
    for (const Region& region : regions) workspace += region.role == Role::workspace ? region.bytes() : 0;
    return soc.l2_bytes - std::min(workspace, soc.l2_bytes / 2);
}

/// Reading a tensor that is larger than L2 from its start pushes out the end that was left there, so none of it hits.
L2Cache initial_cache(const Soc& soc, std::span<const Region> regions, const TimingOptions& options,
                      std::vector<bool>& preloaded) {
    const Bytes capacity = free_capacity(soc, regions);
    Bytes used = 0;
    for (std::size_t index = 0; index < regions.size(); ++index) {
        const Role role = regions[index].role;
        const bool warm = role == Role::staged || (role == Role::activation && !options.cold_activations) ||
                          (role == Role::weight && options.warm_weights);
        preloaded[index] = warm && used + regions[index].bytes() <= capacity;
        if (preloaded[index]) used += regions[index].bytes();
    }
    return {capacity, used};
}

}  // namespace

MemorySystem::MemorySystem(const Soc& soc, Count cores, std::span<const Region> regions, const TimingOptions& options,
                           Traffic& traffic)
    : soc_(soc),
      regions_(regions),
      traffic_(traffic),
      preloaded_(regions.size()),
      cache_(initial_cache(soc, regions, options, preloaded_)),
      l2_reads_{soc.l2_read_bytes_per_cycle, cores},
      l2_writes_{soc.l2_write_bytes_per_cycle, cores},
      dram_{soc.dram_gb_s * 1e3 / soc.clock_mhz, cores} {}

MemorySystem::Delivery MemorySystem::read(const Access& source, bool bypass_l2, Cycles now) {
    catch_up(now);
    const Bytes bytes = source.total();
    const Bytes carried = carried_bytes(source, soc_);
    traffic_.l2_read += bytes;
    const Cycles served = l2_reads_.serve(carried, now);
    if (regions_[source.start.region].role == Role::workspace) return {served, false};

    L2Cache::Entry* entry = cache_.find(source.start);
    if (entry == nullptr) {
        const bool preloaded = preloaded_[source.start.region] && cache_.claim_preloaded(bytes);
        const Cycles arrives = preloaded ? now : fetch(bytes, now);
        if (bypass_l2 && !preloaded) return {std::max(served, arrives), true};
        entry = &cache_.add(source.start, bytes);
        entry->arrives = arrives;
    }
    entry->held_until =
        std::max(entry->held_until, now) + ceil_div(carried, soc_.l2_line_bytes) * soc_.shared_line_cycles;
    const Delivery delivery{std::max({served, entry->arrives, entry->held_until}), entry->arrives > now};
    make_room(now);
    return delivery;
}

void MemorySystem::write(const Access& target, Cycles when) {
    traffic_.l2_written += target.total();
    const bool takes_space = regions_[target.start.region].role != Role::workspace;
    announced_.push({when, carried_bytes(target, soc_), takes_space ? target.total() : 0});
}

void MemorySystem::catch_up(Cycles now) {
    for (; !announced_.empty() && announced_.top().when <= now; announced_.pop()) {
        const auto [when, carried, kept] = announced_.top();
        l2_writes_.serve(carried, when);
        if (kept == 0) continue;
        cache_.add_written(kept);
        make_room(when);
    }
}

Cycles MemorySystem::fetch(Bytes bytes, Cycles now) {
    traffic_.dram_read += bytes;
    return std::max(dram_.serve(bytes, now), now + bytes / soc_.miss_bytes_per_cycle);
}

void MemorySystem::make_room(Cycles now) {
    const Bytes written_back = cache_.evict();
    traffic_.dram_written += written_back;
    if (written_back > 0) dram_.serve(written_back, now);
}

}  // namespace cubesim
