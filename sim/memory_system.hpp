// L2 and DRAM, which all cores share. Each serves requests in the order of their arrival.
#pragma once

#include <queue>
#include <span>
#include <vector>

#include "model/chip/soc.hpp"
#include "model/isa/instruction.hpp"
#include "model/isa/program.hpp"
#include "model/numbers/nz_layout.hpp"
#include "sim/l2_cache.hpp"
#include "sim/options.hpp"
#include "traces/timing.hpp"

namespace cubesim {

/// One lasts for a whole program, so each launch finds in L2 what the earlier ones left there.
class MemorySystem {
public:
    MemorySystem(const Soc& soc, std::span<const Region> regions, const TimingOptions& options);

    struct Load {
        Access source;
        bool bypass_l2;
        Cycles row_work = 0;  ///< what its core spends on the rows, which cannot overlap with asking for missing lines
    };

    struct Delivery {
        Cycles last_byte;  ///< when it leaves L2
        bool from_dram;
    };

    /// Times count from here on, and bytes are added to `traffic`.
    void begin_launch(Count cores, Traffic& traffic);

    /// Reads must come in the order of `now`.
    Delivery read(const Load& load, Cycles now);

    /// A core that runs ahead may announce a write early. It takes bandwidth and space when its time comes. The
    /// writer does not wait for that, but the launch does.
    void write(const Access& target, Cycles when);

    /// Returns when the launch is over: at `cores_end`, or later if L2 is still taking its writes.
    Cycles end_launch(Cycles cores_end);

private:
    struct Server {
        double bytes_per_cycle;
        Cycles free_at = 0;

        /// Transfers are interleaved, so however long the backlog, a short one gets its core's share of the bandwidth.
        Cycles serve(Bytes bytes, Cycles now, Count cores) {
            free_at = std::max(free_at, now) + bytes / bytes_per_cycle;
            return std::min(free_at, now + cores * bytes / bytes_per_cycle);
        }
    };

    struct Write {
        Cycles when;
        Access target;

        bool operator>(const Write& other) const { return when > other.when; }
    };

    Cycles fetch(const Load& load, const L2Cache::Lookup& found, Cycles now);
    void catch_up(Cycles now);
    void make_room(Cycles now);

    const Soc& soc_;
    L2Cache cache_;
    Server l2_reads_;
    Server l2_writes_;
    Server dram_;
    std::priority_queue<Write, std::vector<Write>, std::greater<>> announced_;

    Cycles launch_start_ = 0;  ///< the private members count time from the start of the program
    Count cores_ = 1;
    Traffic* traffic_ = nullptr;
};

}  // namespace cubesim
