// The A2/A3 planner's estimate of a plan's time. The vendor applies its float16 model unchanged: every element counts
// two bytes, and a fractal is 16 elements deep.
// Follows cache_tiling.cc and gemm/ in src/common/op_host/op_tiling/ of the vendor's cann-ops.
#include <algorithm>
#include <cmath>

#include "kernels/quant_matmul/tilers/divisors.hpp"
#include "kernels/quant_matmul/tilers/generic/a2_bandwidth.hpp"
#include "kernels/quant_matmul/tilers/generic/a2_seed.hpp"

namespace cubesim {
namespace {

constexpr Bytes half_bytes = 2;
constexpr Elements half_depth = 16;

/// A stage's cycles for a core's whole share, and for one tile.
struct Stage {
    double total = 0;
    double one_tile = 0;
};

/// One operand, along its own axis: m for x1 and n for x2.
struct OperandLoads {
    Elements total;
    Count cores;
    Elements per_core;
    Elements tile;
    Elements depth;
    bool k_contiguous;
    Count reloads = 1;
    bool stays_in_l2 = false;
};

class Estimate {
public:
    Estimate(const TilerCase& problem, const TilerPlan& plan, const CoreShare& share)
        : problem_(problem),
          plan_(plan),
          share_(share),
          a_{problem.m,
             plan.m_dim,
             ceil_div(problem.m, plan.m_dim),
             plan.m_l0 * fractal_rows,
             plan.k_al1 * half_depth,
             !problem.transpose_x1},
          b_{problem.n,
             plan.n_dim,
             ceil_div(problem.n, plan.n_dim),
             plan.n_l0 * fractal_rows,
             plan.k_bl1 * half_depth,
             problem.transpose_x2},
          even_(a_.per_core % 16 == 0 && b_.per_core % 16 == 0 && problem.k % 16 == 0),
          packed_(batches_per_block()) {
        const Count longer_side = std::max(plan.m_dim, plan.n_dim);
        staggered_ =
            (a_.per_core > 1 || b_.per_core > 1) && longer_side > 2 && ceil_div(problem.k, a_.depth) > longer_side / 2;
        count_reloads();
        find_what_stays_in_l2();
    }

    double cycles(bool two_accumulators) const {
        return block_cycles(two_accumulators) * static_cast<double>(ceil_div(share_.batches, packed_));
    }

private:
    Elements block_depth() const { return plan_.k_l0 * half_depth; }
    Count n_blocks() const { return share_.n / plan_.n_l0; }  // 0 for a block that is wider than the matrix
    Count m_blocks() const { return share_.m / plan_.m_l0; }
    Elements clipped(Elements tile, Elements total) const { return even_ ? tile : std::min(tile, total); }

    Count batches_per_block() const {
        if (a_.tile < a_.per_core || b_.tile < b_.per_core || block_depth() < problem_.k) return 1;
        const Count fit = std::min(l0_half_bytes / half_bytes / block_depth() / std::max(a_.tile, b_.tile),
                                   problem_.soc.l0c_bytes / (2 * sum_bytes) / a_.tile / b_.tile);
        return std::max<Count>(1, largest_divisor(share_.batches, fit));
    }

    void count_reloads() {
        const bool a_spans_k = plan_.k_al1 >= problem_.k_fractals();
        const bool b_spans_k = plan_.k_bl1 >= problem_.k_fractals();
        const bool a_whole = a_spans_k && share_.m <= plan_.m_l0;
        const bool b_whole = b_spans_k && share_.n <= plan_.n_l0;
        if (a_whole && b_spans_k) return;
        if (b_whole || !a_spans_k) a_.reloads = n_blocks();
        if (!b_whole && (a_spans_k || !b_spans_k)) b_.reloads = m_blocks();
    }

    void find_what_stays_in_l2() {
        const auto everything = [&](const OperandLoads& operand) {
            return 2.0 * operand.total * problem_.k * ceil_div(problem_.k, operand.depth);
        };
        const auto one_wave = [&](const OperandLoads& operand) {
            return 2.0 * operand.cores * operand.tile * round_up(problem_.k, operand.depth);
        };
        const double room = problem_.soc.l2_bytes - std::min(everything(b_), one_wave(b_));
        a_.stays_in_l2 = everything(a_) <= room;
        b_.stays_in_l2 = a_.stays_in_l2 || one_wave(a_) <= room;
    }

    bool all_fits_l2() const {
        const double outputs = static_cast<double>(problem_.m) * problem_.n;
        return !staggered_ && half_bytes * (static_cast<double>(problem_.m + problem_.n) * problem_.k + outputs) <=
                                  problem_.soc.l2_bytes;
    }

    Sharing sharing(Count readers, bool at_once) const {
        return {has_full_l2(problem_), plan_.m_dim * plan_.n_dim, readers, at_once ? readers : 1};
    }

    Stage load(const OperandLoads& operand, Count readers, bool staggered) const {
        const Elements lines = clipped(operand.tile, operand.per_core);
        const Elements depth = clipped(operand.depth, problem_.k);
        const TileRows tile = operand.k_contiguous ? TileRows{lines, half_bytes * depth, half_bytes * problem_.k}
                                                   : TileRows{depth, half_bytes * lines, half_bytes * operand.total};
        const auto [hot, cold] = estimate_read_rates(tile, sharing(readers, !staggered));
        const double volume = 2.0 * packed_ * (even_ ? round_up(operand.per_core, operand.tile) : operand.per_core) *
                              (even_ ? round_up(problem_.k, operand.depth) : problem_.k);
        const double one_tile = 2.0 * operand.tile * operand.depth / cold;
        if (all_fits_l2()) return {volume / cold + volume * (operand.reloads - 1) / hot, one_tile};
        const double misses = 1.0 / (operand.stays_in_l2 ? readers * operand.reloads : readers);
        return {volume * operand.reloads * ((1 - misses) / hot + misses / cold), one_tile};
    }

    Stage loads() const {
        const Stage a = load(a_, plan_.n_dim, staggered_ && plan_.n_dim > plan_.m_dim);
        const Stage b = load(b_, plan_.m_dim, staggered_ && plan_.m_dim >= plan_.n_dim);
        return {a.total + b.total, a.one_tile + b.one_tile};
    }

    Stage stores() const {
        const TileRows tile{clipped(a_.tile, a_.per_core), half_bytes * clipped(b_.tile, b_.per_core),
                            half_bytes * problem_.n};
        const double rate = estimate_write_rate(tile, sharing(1, true));
        return {2.0 * packed_ * a_.per_core * b_.per_core / rate, 2.0 * a_.tile * b_.tile / rate};
    }

    Stage feeds() const {
        constexpr double l0a_rate = 256;
        constexpr double l0b_rate = 128;
        const double per_depth = round_up(a_.per_core, fractal_rows) * n_blocks() / l0a_rate +
                                 round_up(b_.per_core, fractal_rows) * m_blocks() / l0b_rate;
        return {2.0 * packed_ * round_up(problem_.k, half_depth) * per_depth,
                2.0 * block_depth() * (a_.tile / l0a_rate + b_.tile / l0b_rate)};
    }

    Stage multiplies() const {
        const double macs = static_cast<double>(packed_) * round_up(a_.per_core, a_.tile) *
                            round_up(problem_.k, b_.depth) * round_up(b_.per_core, b_.tile);
        const double starved = std::max({1.0, 2.0 / plan_.n_l0, 4.0 / plan_.m_l0});
        return {macs / (fractal_rows * fractal_rows * half_depth) * starved,
                static_cast<double>(plan_.m_l0 * plan_.k_l0 * plan_.n_l0)};
    }

    /// The slowest stage, plus what the others add before it starts and after it ends.
    double block_cycles(bool two_accumulators) const {
        const Stage in = loads();
        const Stage out = stores();
        const Stage feed = feeds();
        const Stage cube = multiplies();
        const double memory = in.total + out.total;
        // The vendor's estimate is NaN for an operand in L2 that is never loaded. Memory then counts as no limit.
        const bool cube_outlasts_memory = std::isnan(memory) || cube.total >= memory;
        if (cube.total >= feed.total && cube_outlasts_memory) {
            const double exposed = staggered_ ? out.total : std::max(out.total - cube.one_tile, out.one_tile);
            return cube.total + in.one_tile + feed.one_tile + (two_accumulators ? out.one_tile : exposed);
        }
        if (memory >= feed.total) {
            const double exposed = (staggered_ ? cube.total : cube.total - cube.one_tile) - in.total;
            return memory + feed.one_tile + (two_accumulators ? cube.one_tile : std::max(cube.one_tile, exposed));
        }
        return feed.total + cube.one_tile + in.one_tile + out.total;
    }

    const TilerCase& problem_;
    const TilerPlan& plan_;
    CoreShare share_;
    OperandLoads a_;
    OperandLoads b_;
    bool even_;
    Count packed_;
    bool staggered_ = false;  ///< cores start at different depths of k
};

}  // namespace

double estimate_time(const TilerCase& problem, const TilerPlan& plan, const CoreShare& share, bool two_accumulators) {
    return Estimate(problem, plan, share).cycles(two_accumulators);
}

}  // namespace cubesim
