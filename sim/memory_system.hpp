// L2 and DRAM, which all cores share. Each serves requests in the order of their arrival.
#pragma once

#include <queue>
#include <span>
#include <vector>

#include "model/chip/soc.hpp"
#include "model/isa/footprint.hpp"
#include "model/isa/program.hpp"
#include "sim/l2_cache.hpp"
#include "sim/options.hpp"
#include "traces/timing.hpp"

namespace cubesim {

class MemorySystem {
public:
    MemorySystem(const Soc& soc, Count cores, std::span<const Region> regions, const TimingOptions& options,
                 Traffic& traffic);

    struct Delivery {
        Cycles last_byte;  ///< when it leaves L2
        bool from_dram;
    };

    /// Reads must come in the order of `now`.
    Delivery read(const Access& source, bool bypass_l2, Cycles now);

    /// A core that runs ahead may announce a write early. It takes bandwidth and space when its time comes. The
    /// writer does not wait for that, but the launch does.
    void write(const Access& target, Cycles when);

    /// Carries out the writes up to `now`.
    void catch_up(Cycles now);

    /// When L2 and DRAM have served everything so far.
    Cycles idle_at() const { return std::max({l2_reads_.free_at, l2_writes_.free_at, dram_.free_at}); }

private:
    struct Server {
        double bytes_per_cycle;
        Count clients;
        Cycles free_at = 0;

        /// Transfers are interleaved, so however long the backlog, a short one gets its core's share of the bandwidth.
        Cycles serve(Bytes bytes, Cycles now) {
            free_at = std::max(free_at, now) + bytes / bytes_per_cycle;
            return std::min(free_at, now + clients * bytes / bytes_per_cycle);
        }
    };

    struct Write {
        Cycles when;
        Bytes carried;
        Bytes kept;

        auto operator<=>(const Write&) const = default;
    };

    Cycles fetch(Bytes bytes, Cycles now);
    void make_room(Cycles now);

    const Soc& soc_;
    std::span<const Region> regions_;
    Traffic& traffic_;
    std::vector<bool> preloaded_;  ///< by region
    L2Cache cache_;
    Server l2_reads_;
    Server l2_writes_;
    Server dram_;
    std::priority_queue<Write, std::vector<Write>, std::greater<>> announced_;
};

}  // namespace cubesim
