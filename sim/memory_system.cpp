#include "sim/memory_system.hpp"

#include <algorithm>
#include <limits>

#include "sim/costs.hpp"

namespace cubesim {

/// Activations were written last, so they have the first claim on L2. Reading a tensor that is larger than L2 from its
/// start pushes out the end that was left there, so none of it hits.
MemorySystem::MemorySystem(const Soc& soc, std::span<const Region> regions, const TimingOptions& options)
    : soc_(soc),
      cache_(soc.l2_bytes),
      l2_reads_{soc.l2_read_bytes_per_cycle},
      l2_writes_{soc.l2_write_bytes_per_cycle},
      dram_{soc.dram_bytes_per_cycle()} {
    const auto preload = [&](Role role) {
        for (std::size_t index = 0; index < regions.size(); ++index) {
            if (regions[index].role == role && regions[index].bytes() <= soc.l2_bytes)
                cache_.preload(index, regions[index].bytes());
        }
    };
    if (!options.cold_activations) preload(Role::activation);
    if (options.warm_weights) preload(Role::weight);
}

void MemorySystem::begin_launch(Count cores, Traffic& traffic) {
    cores_ = cores;
    traffic_ = &traffic;
}

MemorySystem::Delivery MemorySystem::read(const Load& load, Cycles now) {
    now += launch_start_;
    catch_up(now);
    traffic_->l2_read += load.source.total();
    const Bytes carried = carried_bytes(load.source, soc_);
    Cycles served = l2_reads_.serve(carried, now, cores_);

    const L2Cache::Lookup found = cache_.read(load.source, !load.bypass_l2);
    Cycles arrives = found.arrives;
    if (found.missing > 0) {
        const Cycles fetched = fetch(load, found, now);
        if (found.added != nullptr) found.added->arrives = fetched;
        arrives = std::max(arrives, fetched);
    }

    // Readers of the same lines take turns.
    if (L2Cache::Piece* piece = found.first;
        piece != nullptr && piece->transfer.start.offset == load.source.start.offset) {
        piece->held_until =
            std::max(piece->held_until, now) + ceil_div(carried, soc_.l2_line_bytes) * soc_.shared_line_cycles;
        served = std::max(served, piece->held_until);
    }
    make_room(now);
    return {std::max(served, arrives) - launch_start_, arrives > now};
}

/// A core has only so many requests under way, so a short row costs it as much as a whole line.
Cycles MemorySystem::fetch(const Load& load, const L2Cache::Lookup& found, Cycles now) {
    const double share = static_cast<double>(found.missing) / found.sectors_bytes;
    const Bytes bytes = found.added != nullptr ? found.missing : std::min(found.missing, load.source.total());
    traffic_->dram_read += bytes;
    const Cycles requesting = requested_lines(load.source, soc_) * soc_.cycles_in_ns(soc_.miss_line_ns) + load.row_work;
    return std::max(dram_.serve(bytes, now, cores_), now + share * requesting);
}

void MemorySystem::write(const Access& target, Cycles when) {
    traffic_->l2_written += target.total();
    announced_.push({launch_start_ + when, target});
}

Cycles MemorySystem::end_launch(Cycles cores_end) {
    catch_up(std::numeric_limits<Cycles>::infinity());
    const Cycles idle = std::max({l2_reads_.free_at, l2_writes_.free_at, dram_.free_at}) - launch_start_;
    const Cycles end = std::max(cores_end, idle);
    launch_start_ += end;
    return end;
}

void MemorySystem::catch_up(Cycles now) {
    for (; !announced_.empty() && announced_.top().when <= now; announced_.pop()) {
        const auto& [when, target] = announced_.top();
        l2_writes_.serve(carried_bytes(target, soc_), when, cores_);
        cache_.write(target);
        make_room(when);
    }
}

void MemorySystem::make_room(Cycles now) {
    const Bytes written_back = cache_.evict();
    traffic_->dram_written += written_back;
    if (written_back > 0) dram_.serve(written_back, now, cores_);
}

}  // namespace cubesim
