// L2 and DRAM, which all cores share. Hits, misses and write-backs take turns on one path, in the order of arrival.
#pragma once

#include <algorithm>
#include <functional>
#include <queue>
#include <span>
#include <utility>
#include <vector>

#include "model/chip/soc.hpp"
#include "model/isa/instruction.hpp"
#include "model/isa/program.hpp"
#include "sim/costs.hpp"
#include "sim/l2_cache.hpp"
#include "sim/options.hpp"
#include "traces/timing.hpp"

namespace cubesim {

/// One lasts for a whole program, so each launch finds in L2 what the earlier ones left there.
class MemorySystem {
public:
    MemorySystem(const Soc& soc, std::span<const Region> regions, const TimingOptions& options);

    /// Times count from here on, and bytes are added to `traffic`.
    void begin_launch(Count cores, Traffic& traffic);

    /// What a transfer costs among those of the other cores. Transfers must come in the order of `now`.
    Cost load(const Transfer& load, std::size_t core, Cycles now);
    Cost store(const Transfer& store, Cycles now);

    /// Has the host fetch what a load from there will look at first. It changes nothing.
    void prefetch(const Address& start) const { cache_.prefetch(start); }

    /// The fixpipe announces its writes early, and they take bandwidth and space when their time comes. It does not
    /// wait for that, but the launch does.
    void post_write(const Access& target, Cycles when);

    /// From L2 to a core of this launch.
    Cycles hit_latency() const { return hit_latency_; }

    /// How long the launch goes on after its cores have ended, because memory is still taking its writes.
    Cost end_launch(Cycles cores_end);

private:
    struct Server {
        Cycles free_at = 0;

        /// Transfers are interleaved, so however long the backlog, a short one gets its core's share of the time.
        Cycles serve(Cycles work, Cycles now, Count cores) {
            free_at = std::max(free_at, now) + work;
            return std::min(free_at, now + cores * work);
        }
    };

    struct PostedWrite {
        Cycles when;
        Access target;

        bool operator>(const PostedWrite& other) const { return when > other.when; }
    };

    using Line = std::pair<std::size_t, Count>;  ///< a region, and a line of it

    double weight_of(const Requests& requests) const;
    bool meets_another_core(const Address& start, std::size_t core);
    Cycles take_turn_at(L2Cache::Piece* piece, const Transfer& load, Cycles now) const;
    void catch_up(Cycles now);
    void use_idle_time(Cycles now);
    void make_room(Bytes newly_written);
    Cycles write_back_cycles(Bytes bytes) const;
    Cycles overdue_write_backs() const;

    const Soc& soc_;
    L2Cache cache_;
    bool starts_dirty_;
    Server path_;
    Server l2_writes_;
    Server dram_;
    Cycles write_backs_due_ = 0;  ///< the time that they will take
    std::priority_queue<PostedWrite, std::vector<PostedWrite>, std::greater<>> posted_;

    Cycles launch_start_ = 0;  ///< the private members count time from the start of the program
    Count cores_ = 1;
    Cycles hit_latency_ = 0;
    std::vector<Line> last_bypassed_;  ///< by core: where its last load past L2 started
    Traffic* traffic_ = nullptr;
};

}  // namespace cubesim
