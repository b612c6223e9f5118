#include "sim/memory_system.hpp"

#include <limits>

namespace cubesim {
namespace {

/// Keeps a short load from paying for all the write-backs that are due.
constexpr double max_write_back_per_fetch = 2;

}  // namespace

/// Activations were written last, so they have the first claim on L2. Reading a tensor that is larger than L2 from its
/// start pushes out the end that was left there, so none of it hits.
MemorySystem::MemorySystem(const Soc& soc, std::span<const Region> regions, const TimingOptions& options)
    : soc_(soc), cache_(soc.l2_bytes), starts_dirty_(options.starts_dirty()) {
    const auto preload = [&](Role role) {
        for (std::size_t index = 0; index < regions.size(); ++index) {
            const Region& region = regions[index];
            const Role like_input = region.in_l2 ? Role::activation : Role::weight;
            if ((region.role == Role::allocation ? like_input : region.role) == role && region.bytes() <= soc.l2_bytes)
                cache_.preload(index, region.bytes());
        }
    };
    if (!options.cold_activations) preload(Role::activation);
    if (options.warm_weights) preload(Role::weight);
}

void MemorySystem::begin_launch(Count cores, Traffic& traffic) {
    cores_ = cores;
    hit_latency_ = soc_.load_latency + soc_.busy_latency * std::min(1.0, (cores - 1.0) / soc_.cube_cores);
    last_bypassed_.assign(cores, {0, -1});
    traffic_ = &traffic;
}

// ---- Loads

Cost MemorySystem::load(const Transfer& load, std::size_t core, Cycles now) {
    now += launch_start_;
    catch_up(now);
    use_idle_time(now);
    const L2Cache::Lookup found = cache_.read(load.access, !load.bypass_l2);
    const bool misses = found.missing > 0;
    const bool is_kept = found.added != nullptr;
    traffic_->l2_read += load.access.total();
    traffic_->dram_read += is_kept ? found.missing : std::min(found.missing, load.access.total());

    // L2 fetches whole lines, and a load that bypasses it only what it asks for.
    const double weight = weight_of(load.requests);
    const double missing_share = misses ? static_cast<double>(found.missing) / found.sectors_bytes : 0;
    const double fetched = is_kept ? found.missing : missing_share * weight;
    Cycles fetching = fetched / soc_.dram_bytes_per_cycle();
    if (misses && !is_kept && meets_another_core(load.access.start, core)) fetching *= soc_.same_address_cost;

    // A miss has to wait until dirty lines have made room for it, and holds up the hits behind it.
    const Cycles writing_back = std::min(write_backs_due_, max_write_back_per_fetch * fetching);
    write_backs_due_ -= writing_back;
    const Cycles hitting = (weight - fetched) / soc_.l2_read_bytes_per_cycle;
    const Cycles work = hitting + fetching + writing_back;
    const Cycles on_path = std::max(path_.serve(hitting + soc_.miss_path_share * fetching + writing_back, now, cores_),
                                    dram_.serve(fetching + writing_back, now, cores_)) -
                           now;

    Cost cost = load.cost;
    cost.latency = hit_latency_;
    // A core has only so many misses under way, so a short row costs it as much as a whole line.
    const Cycles asking = misses ? load.row_work + missing_share * load.miss_work : 0;
    cost.busy = std::max(cost.busy, asking);
    if (on_path > cost.busy) {
        // Its wait is shared out as its own work is. It is a penalty only as far as the core could have been faster.
        const Cycles misaligned = (weight - weight_of(load.if_aligned)) /
                                  (misses && !is_kept ? soc_.dram_bytes_per_cycle() : soc_.l2_read_bytes_per_cycle);
        cost.penalties = {Penalty::misaligned_rows, on_path * std::min(misaligned / work, 1.0)};
        cost.penalties += {Penalty::write_backs, std::min(on_path * writing_back / work, on_path - cost.busy)};
        cost.busy = on_path;
    }

    Cycles arrives = found.arrives;
    if (misses) arrives = std::max(arrives, now + std::max(on_path, asking));
    if (misses && is_kept) found.added->arrives = now + std::max(on_path, asking);
    cost.busy = std::max({cost.busy, arrives - now, take_turn_at(found.first, load, now) - now});
    if (arrives > now) {
        cost.cause = Cause::dram;
        cost.latency += soc_.dram_latency;
    }
    make_room(0);
    return cost;
}

double MemorySystem::weight_of(const Requests& requests) const {
    return std::max(requests.bytes, requests.count * soc_.min_request_bytes);
}

/// Past L2 nothing merges the requests of cores that go through the same lines together.
bool MemorySystem::meets_another_core(const Address& start, std::size_t core) {
    const Line line{start.region, start.offset / soc_.l2_line_bytes};
    last_bypassed_[core] = line;
    return std::ranges::count(last_bypassed_, line) > 1;
}

/// Readers of the same lines take turns. Returns when this one's is over.
Cycles MemorySystem::take_turn_at(L2Cache::Piece* piece, const Transfer& load, Cycles now) const {
    if (piece == nullptr || piece->transfer.start.offset != load.access.start.offset) return now;
    const double lines = load.requests.bytes / soc_.l2_line_bytes;
    return piece->held_until = std::max(piece->held_until, now) + lines * soc_.shared_line_cycles;
}

// ---- Writes

Cost MemorySystem::store(const Transfer& store, Cycles now) {
    now += launch_start_;
    catch_up(now);
    use_idle_time(now);
    traffic_->l2_written += store.access.total();
    const Cycles work = store.requests.bytes / soc_.l2_write_bytes_per_cycle;
    const Bytes allocated = cache_.write(store.access);

    // Once the write buffer is full, new lines enter only as fast as old ones leave.
    const Cycles writing_back = std::min(overdue_write_backs(), write_back_cycles(allocated));
    write_backs_due_ -= writing_back;
    dram_.free_at += writing_back;
    make_room(allocated);

    // It queues behind the loads that are on the path, though not for much longer than its core's share.
    if (writing_back > 0) path_.free_at = std::max(path_.free_at, now) + writing_back;
    const Cycles turn = soc_.store_wait_factor * work + writing_back;
    const Cycles waits = std::max(std::min(std::max(path_.free_at, dram_.free_at) - now, cores_ * turn),
                                  l2_writes_.serve(work, now, cores_) - now);

    Cost cost = store.cost;
    if (allocated > 0) cost.latency += soc_.allocate_latency;
    if (waits > cost.busy) {
        if (writing_back > 0)
            cost.penalties += {Penalty::write_backs, std::min(waits * writing_back / turn, waits - cost.busy)};
        cost.busy = waits;
    }
    return cost;
}

void MemorySystem::post_write(const Access& target, Cycles when) {
    traffic_->l2_written += target.total();
    posted_.push({launch_start_ + when, target});
}

void MemorySystem::catch_up(Cycles now) {
    for (; !posted_.empty() && posted_.top().when <= now; posted_.pop()) {
        const auto& [when, target] = posted_.top();
        l2_writes_.serve(requests_of(target, soc_).bytes / soc_.l2_write_bytes_per_cycle, when, cores_);
        use_idle_time(when);
        make_room(cache_.write(target));
    }
}

Cost MemorySystem::end_launch(Cycles cores_end) {
    cores_end += launch_start_;
    catch_up(std::numeric_limits<Cycles>::infinity());
    use_idle_time(cores_end);
    const Cycles writing_back = overdue_write_backs();
    write_backs_due_ -= writing_back;
    dram_.free_at += writing_back;
    launch_start_ = std::max({path_.free_at, l2_writes_.free_at, dram_.free_at});
    return {Cause::store, launch_start_ - cores_end, 0, {Penalty::write_backs, writing_back}};
}

// ---- Write-backs

/// They cost nothing while no load wants DRAM.
void MemorySystem::use_idle_time(Cycles now) {
    write_backs_due_ -= std::clamp(now - dram_.free_at, 0.0, write_backs_due_);
    dram_.free_at = std::max(dram_.free_at, now);
}

/// In a running model L2 is always full, and all that is written goes to DRAM sooner or later. A launch therefore
/// writes back as much of its predecessors' results as it leaves to its successors.
void MemorySystem::make_room(Bytes newly_written) {
    const Bytes evicted = cache_.evict();
    const Bytes written_back = starts_dirty_ ? newly_written : evicted;
    if (written_back == 0) return;
    traffic_->dram_written += written_back;
    write_backs_due_ += write_back_cycles(written_back);
}

Cycles MemorySystem::write_back_cycles(Bytes bytes) const {
    return soc_.write_back_cost * bytes / soc_.dram_bytes_per_cycle();
}

Cycles MemorySystem::overdue_write_backs() const {
    return std::max(0.0, write_backs_due_ - write_back_cycles(soc_.write_buffer_bytes));
}

}  // namespace cubesim
