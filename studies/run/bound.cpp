#include "studies/run/bound.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace cubesim {
namespace {

struct Loaders {
    Count cores = 0;
    double mean_us = 0;  ///< for which their MTE2 is busy
};

/// The counters' means include cores that have no work, as many do in a grouped matmul. The activity tells them apart,
/// unless a trace's window has narrowed it.
Loaders loaders_of(const Timing& timing, bool are_cubes) {
    const Loaders launched{timing.counters.block_dim,
                           are_cubes ? timing.counters.mte2_us : timing.counters.aiv_mte2_us};
    if (timing.timeline.launches.empty()) return launched;
    const LaunchActivity& launch = timing.timeline.launches[timing.timeline.main_launch];
    Count cores = 0;
    double total_us = 0;
    for (const CoreActivity& core : launch.cores) {
        const std::vector<float>& busy = core.busy[Pipe::mte2];
        const double busy_us = std::accumulate(busy.begin(), busy.end(), 0.0) * launch.bin_us;
        if (busy_us == 0 || (core.kind == CoreKind::vector) == are_cubes) continue;
        ++cores;
        total_us += busy_us;
    }
    if (cores == 0 || cores == launched.cores || total_us / cores < launched.mean_us) return launched;
    return {cores, total_us / cores};
}

/// Hits, misses and write-backs take turns on one path.
double path_us(const Traffic& traffic, const Soc& soc) {
    const Cycles fetching = traffic.dram_read / soc.dram_bytes_per_cycle();
    const Cycles writing_back = soc.write_back_cost * traffic.dram_written / soc.dram_bytes_per_cycle();
    const Cycles hitting = traffic.l2_read * traffic.l2_hit_rate() / soc.l2_read_bytes_per_cycle;
    return (std::max(fetching, soc.miss_path_share * fetching + hitting) + writing_back) / soc.clock_mhz;
}

}  // namespace

/// A load that misses L2 waits for DRAM, and for its own core to issue the requests. If the cores load for longer than
/// the shared path needs for all the bytes, it is the cores that set the pace.
std::string bound_text(const Timing& timing, const Soc& soc) {
    if (timing.bound() != Cause::dram) return std::string(meaning_of(timing.bound()));
    const bool has_cubes = timing.counters.aicore_time_us > 0;
    const Loaders loaders = loaders_of(timing, has_cubes);
    if (loaders.mean_us < path_us(timing.traffic, soc)) return std::string(meaning_of(Cause::dram));

    const Count cores = has_cubes ? soc.cube_cores : soc.vector_cores;
    return fmt::format("each core's misses in L2,{} and not by DRAM's bandwidth",
                       loaders.cores < cores ? fmt::format(" on {} of {} cores,", loaders.cores, cores) : "");
}

}  // namespace cubesim
