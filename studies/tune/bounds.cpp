#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/quant_matmul/schedule/scalar_work.hpp"
#include "kernels/quant_matmul/tiling_rules.hpp"
#include "sim/cold_code.hpp"
#include "studies/tune/search.hpp"

namespace cubesim {
namespace {

constexpr double instructions_per_mmad = 14;
constexpr double instructions_per_slice = 45;
constexpr double instructions_per_core = 600;  // what it takes to build one, in the same currency

/// The work of the busiest core is at least the mean, and at least one block or one share.
double busiest_share(const TilerCase& problem, const Tiling& tiling) {
    const bool by_block = tiling.walks(Walk::regions) || tiling.walks(Walk::bands);
    const double rows = std::min(problem.m, by_block ? tiling.base_m : tiling.share_m());
    const double columns = std::min(problem.n, by_block ? tiling.base_n : tiling.share_n());
    const double depth = by_block ? 1 : static_cast<double>(tiling.single_core_k) / problem.k;
    const double whole_pieces = std::floor(problem.m / rows) * std::floor(problem.n / columns);
    const double rounds = by_block ? std::ceil(whole_pieces / tiling.used_cores) : 1;
    return std::max(1.0 / tiling.used_cores,
                    rounds * rows / problem.m * columns / problem.n * std::min(depth, 1.0) / problem.batches());
}

}  // namespace

TimeBound time_bound(const TilerCase& problem, const Tiling& tiling, const TimingOptions& options) {
    const Soc& soc = problem.soc;
    const double batches = problem.batches();
    const double blocks_down = ceil_div(problem.m, tiling.base_m);
    const double blocks_across = ceil_div(problem.n, tiling.base_n);
    const double blocks = batches * blocks_down * blocks_across;
    const double mmads = blocks * ceil_div(problem.k, tiling.base_k);
    const auto line_bytes = static_cast<double>(bytes_for(problem.k, problem.operands));
    const double a_bytes = batches * problem.m * line_bytes;
    const double b_bytes = batches * problem.n * line_bytes;
    const double share = busiest_share(problem, tiling);

    // An operand stays in L1 from block to block only if it spans k, and never in the kernels that deal out blocks.
    const auto loads = [&](Count step, double every_block, Elements total, Elements core_share) {
        const bool stays =
            !tiling.walks(Walk::regions) && !tiling.walks(Walk::bands) && step * tiling.base_k >= tiling.single_core_k;
        return stays ? ceil_div(total, core_share) : every_block;
    };
    const double loaded = a_bytes * loads(tiling.step_ka, blocks_across, problem.n, tiling.share_n()) +
                          b_bytes * loads(tiling.step_kb, blocks_down, problem.m, tiling.share_m());
    const double outputs = batches * problem.m * problem.n;
    const double handed_over = tiling.mixed() ? outputs * sum_bytes : 0;
    const double fastest_port =
        std::max({soc.l1_load_bytes_per_cycle, soc.nd2nz_bytes_per_cycle, soc.ub_load_bytes_per_cycle});
    const bool drains_serially = accumulators_in_use(soc, tiling) == 1 && !tiling.variant().unit_flag;
    const double weight =
        options.warm_weights || soc.is_310p() ? 0 : element_count(problem.x2_batch) * line_bytes * problem.n;
    const double load3d = problem.transpose_x1 || tiling.walks(Walk::bands) ? 0 : soc.load3d_cycles;
    const LibraryWork work = library_work_of(tiling.kernel);
    const double scalar_share = options.static_graph ? soc.static_scalar_share : 1;

    // The kernel takes at least as long as each resource needs for its part of the work.
    const Cycles cube = share * (problem.macs() / macs_per_cycle(problem.operands) +
                                 (drains_serially ? outputs / soc.sums_per_cycle : 0));
    const Cycles mte1 = (mmads * load3d + a_bytes * blocks_across / soc.l0a_bytes_per_cycle +
                         b_bytes * blocks_down / soc.l0b_bytes_per_cycle) /
                        tiling.used_cores;
    const Cycles mte2 = loaded / fastest_port / tiling.used_cores;
    const Cycles l2 = (loaded + handed_over) / soc.l2_read_bytes_per_cycle;
    const Cycles dram = weight / soc.dram_bytes_per_cycle();
    const Cycles scalar = scalar_share * soc.scalar_cycles *
                          (mmads * work.step + (blocks - tiling.used_cores) * work.block) / tiling.used_cores;
    const std::array resources{cube, mte1, mte2, l2, dram, scalar};

    // The first core starts no sooner than if it were alone, and the last not before all have had their code.
    const double cold_code =
        library_start_up(tiling.kernel, soc).instructions * (options.static_graph ? soc.static_start_share : 1);
    const Count cores = tiling.used_cores * (1 + tiling.variant().vector_cores);
    const auto start_us = [&](Count sharing) {
        const Cycles fetching = CodePort(soc).fetch(cold_code, 0);
        const double queueing_us =
            (sharing - 1) * cold_code / CodePort::instructions_per_line(soc) * soc.code_line_ns / 1e3;
        return soc.launch_us + std::max((fetching + cold_code * soc.scalar_cycles) / soc.clock_mhz, queueing_us);
    };
    const double slices =
        tiling.mixed() ? blocks * ceil_div(std::min(tiling.base_m, problem.m), tiling.ub_calc_m) : blocks;
    return {start_us(1) + std::ranges::max(resources) / soc.clock_mhz,
            start_us(cores) + std::reduce(resources.begin(), resources.end()) / soc.clock_mhz,
            mmads * instructions_per_mmad + slices * instructions_per_slice + cores * instructions_per_core};
}

}  // namespace cubesim
