// How the A2/A3 planner shares batches, rows and columns between cores for one seed tile.
// Follows cache_tiling.cc and gemm/ in src/common/op_host/op_tiling/ of the vendor's cann-ops.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <tuple>

#include "kernels/quant_matmul/tilers/divisors.hpp"
#include "kernels/quant_matmul/tilers/generic/a2_seed.hpp"

namespace cubesim {
namespace {

constexpr double dram_over_l2_cost = 2.9;
/// What an operand costs more when no other core reads it.
constexpr double unshared_penalty = 1.2;
constexpr double tolerable_idle_batches = 0.15;

/// Above `intensity` operations per byte, the cube limits a kernel that keeps `occupancy` of the cores busy.
struct Knee {
    double intensity;
    double occupancy;
};

struct Knees {
    Knee from_dram;
    Knee from_l2;
};

Knees platform_knees(const TilerCase& problem) {
    if (problem.cores == 24) return {{280, 0.7}, {146, 0.8}};
    return has_full_l2(problem) ? Knees{{234, 0.85}, {122, 1}} : Knees{{390, 0.5}, {202, 0.75}};
}

/// How much dearer a byte is when rows are not whole cache lines.
double pitch_penalty(Elements contiguous_axis) {
    if (contiguous_axis % 512 == 0) return 1;
    return contiguous_axis > 512 ? 2 : 2.5;
}

/// One way of arranging the cores, with what it is judged by.
struct Arrangement {
    CoreSplit split;
    Count blocks_per_core = 0;
    double occupancy = 0;
    Count skew = 0;
    double merit = 0;
};

/// Tiles along one axis, dealt to `cores`.
struct Axis {
    Elements total;
    Elements tile;
    Count cores;

    Count tiles() const { return ceil_div(total, tile); }
    Count tiles_per_core() const { return ceil_div(tiles(), cores); }
    Count busy_cores() const { return ceil_div(tiles(), tiles_per_core()); }

    /// Shrinks the tile until every core has equally many, unless that leaves more of them idle.
    void rebalance() {
        const Fractals even = ceil_div(ceil_div(total, fractal_rows), tiles_per_core() * cores);
        const Axis balanced{total, even * fractal_rows, cores};
        if (balanced.busy_cores() >= busy_cores()) *this = balanced;
    }
};

class CoreSearch {
public:
    CoreSearch(const TilerCase& problem, const Tile& seed)
        : problem_(problem),
          seed_(seed),
          m_tiles_(ceil_div(problem.m, seed.m)),
          n_tiles_(ceil_div(problem.n, seed.n)),
          a_penalty_(pitch_penalty(problem.x1_contiguous_axis())),
          b_penalty_(pitch_penalty(problem.x2_contiguous_axis())),
          a_cost_(a_penalty_ * problem.m),
          b_cost_(b_penalty_ * problem.n),
          intensity_(operations() / (a_cost_ * n_tiles_ + b_cost_ * m_tiles_)),
          lines_in_l2_(static_cast<double>(problem.soc.l2_bytes) / problem.k),
          knees_(platform_knees(problem)) {
        const bool a_slow = a_penalty_ != 1 || problem.m > lines_in_l2_;
        const bool b_slow = b_penalty_ != 1 || problem.n > lines_in_l2_;
        knee_ = a_slow && b_slow ? knees_.from_dram : knees_.from_l2;
    }

    CoreSplit best_split(Count batches) const {
        const Count batch_cores = batches == 1 ? 1 : cores_over_batch(batches);
        std::optional<Arrangement> best;
        for (const auto& [m_cores, n_cores] : candidate_grids(problem_.cores / batch_cores)) {
            const Arrangement arrangement = arrange(batch_cores, m_cores, n_cores);
            if (!best || is_better(arrangement, *best)) best = arrangement;
        }
        CoreSplit split = best->split;
        const Count spare = problem_.cores / (split.m_cores * split.n_cores * batch_cores);
        if (batches > 1 && spare >= 2 && largest_divisor(batches, batch_cores * spare) > 1) {
            split.batch_cores = largest_divisor(batches, batch_cores * spare);
        }
        return split;
    }

private:
    double operations() const { return 2.0 * problem_.m * problem_.n; }

    Count cores_over_batch(Count batches) const {
        const Count cores = problem_.cores;
        const auto cores_one_batch_feeds = static_cast<Count>(operations() / (a_cost_ + b_cost_) / knee_.intensity);
        Count fewest = ceil_div(cores, std::max<Count>(1, cores_one_batch_feeds));
        const bool fits_l1 = 2.0 * problem_.k * std::sqrt(static_cast<double>(cores) * problem_.m * problem_.n) <=
                             static_cast<double>(cores * problem_.soc.l1_bytes);
        Count maximum = fits_l1 ? batches : static_cast<Count>(std::max(1.0, lines_in_l2_ / (problem_.m + problem_.n)));
        if (maximum < fewest) {
            fewest = 1;
            maximum = batches;
        }

        Count chosen = 1;
        Count min_idle = batches;
        for (Count count = std::min(maximum, cores); count >= 1 && (chosen == 1 || count >= fewest); --count) {
            if (cores % count != 0 || ceil_div(batches, ceil_div(batches, count)) != count) continue;
            const Count idle = count - batches % count;
            if (idle == count || idle <= tolerable_idle_batches * batches) return count;
            if (idle < min_idle) {
                chosen = count;
                min_idle = idle;
            }
        }
        return chosen;
    }

    /// Grids of cores that divide the tiles evenly, and those nearest to the shapes that load least.
    std::set<std::pair<Count, Count>> candidate_grids(Count cores) const {
        const Count even_m = std::gcd(m_tiles_, cores);
        const Count even_n = std::gcd(n_tiles_, cores);
        std::set<std::pair<Count, Count>> grids{{even_m, std::min(n_tiles_, cores / even_m)},
                                                {std::min(m_tiles_, cores / even_n), even_n}};
        if (even_m == 1) grids.emplace(std::min(m_tiles_, cores), cores / std::min(m_tiles_, cores));
        if (even_n == 1) grids.emplace(cores / std::min(n_tiles_, cores), std::min(n_tiles_, cores));

        const double bias_to_a = a_penalty_ / b_penalty_;
        const double aspect = static_cast<double>(cores) * m_tiles_ * seed_.m / static_cast<double>(n_tiles_ * seed_.n);
        std::vector<double> ideal_m_cores{std::sqrt(bias_to_a * cores * seed_.n / seed_.m),
                                          std::sqrt(aspect / bias_to_a)};
        if (even_m == cores || even_n == cores) ideal_m_cores.push_back(std::sqrt(cores));

        const std::vector<Count> divisors = divisors_of(cores);
        const auto add = [&](Count m_cores) {
            grids.emplace(std::min(m_cores, m_tiles_), std::min(cores / m_cores, n_tiles_));
        };
        for (const double ideal : ideal_m_cores) {
            const auto above = std::lower_bound(divisors.begin(), divisors.end() - 1, ideal);
            add(*above);
            if (ideal > 1 && ideal < cores) add(*(above - 1));
        }
        return grids;
    }

    Resident what_stays(const Axis& m, const Axis& n) const {
        const Bytes l1 = problem_.soc.l1_bytes;
        const Elements depth = padded_depth(problem_);
        const Bytes extra = column_allowance(problem_);
        if (depth <= seed_.k && 2 * (m.tile * seed_.k + n.tile * (extra + seed_.k)) <= l1) return Resident::both;
        if (m.tiles() <= m.cores && depth * m.tile + 2 * n.tile * (streaming_depth(problem_, n.tile) + extra) <= l1) {
            return Resident::a;
        }
        if (n.tiles() <= n.cores && (depth + extra) * n.tile + 2 * m.tile * streaming_depth(problem_, m.tile) <= l1) {
            return Resident::b;
        }
        return Resident::none;
    }

    /// Higher for more that stays in L1, then for less loading.
    double merit(const Axis& m, const Axis& n, Resident resident, Count batch_cores) const {
        Count a_loads = n.cores;
        Count b_loads = m.cores;
        double rank = 1;
        if (resident == Resident::both) {
            rank = 3;
            if (m.tiles() > m.cores && n.tiles() > n.cores) b_loads = m.tiles();
        } else if (resident == Resident::none) {
            rank = 0;
            a_loads = round_up(n.tiles(), n.cores);
            b_loads = round_up(m.tiles(), m.cores);
        }
        const bool cached = lines_in_l2_ >= static_cast<double>(batch_cores * std::min(m.total, n.total));
        const Count a_misses = cached ? 1 : n.tiles_per_core();
        const Count b_misses = cached ? 1 : m.tiles_per_core();
        const double a_cost = n.cores == 1 ? unshared_penalty * a_cost_ : a_cost_;
        const double b_cost = m.cores == 1 ? unshared_penalty * b_cost_ : b_cost_;
        const double from_l2 = a_cost * (a_loads - a_misses) + b_cost * (b_loads - b_misses);
        return rank + 1 / (from_l2 + dram_over_l2_cost * (m.total * a_misses + n.total * b_misses));
    }

    Arrangement arrange(Count batch_cores, Count m_cores, Count n_cores) const {
        Axis m{problem_.m, seed_.m, m_cores};
        Axis n{problem_.n, seed_.n, n_cores};
        if (intensity_ >= knees_.from_l2.intensity) {
            if (!problem_.transpose_x1) m.rebalance();
            if (problem_.transpose_x2) n.rebalance();
        }
        const Resident resident = what_stays(m, n);
        const Count cores = problem_.cores / batch_cores;
        return {{{m.tile, n.tile, seed_.k},
                 resident,
                 batch_cores,
                 std::min(m_cores, m.tiles()),
                 std::min(n_cores, n.tiles())},
                m.tiles_per_core() * n.tiles_per_core(),
                static_cast<double>(m.busy_cores() * n.busy_cores()) / cores,
                std::abs(m.busy_cores() - n.busy_cores()),
                merit(m, n, resident, batch_cores)};
    }

    /// Operations per byte of output, discounted where tiles are ragged or the output outgrows L2.
    double output_intensity() const {
        if (round_up(problem_.m, fractal_rows) % m_tiles_ == 0 && round_up(problem_.n, fractal_rows) % n_tiles_ == 0) {
            return problem_.k;
        }
        const Elements outputs = problem_.m * problem_.n;
        const Bytes l2 = problem_.soc.l2_bytes;
        constexpr double ragged_discount = 0.4;
        const double size_discount = outputs >= l2 ? 0.6 : outputs >= l2 / 2 ? 0.8 : 1;
        return problem_.k * (ragged_discount * size_discount);
    }

    bool is_better(const Arrangement& challenger, const Arrangement& best) const {
        const auto beats = [&](auto keys) { return keys(challenger) > keys(best); };
        if (std::min(intensity_, output_intensity()) >= knees_.from_dram.intensity) {
            return beats([](const Arrangement& a) { return std::tuple(-a.blocks_per_core, a.occupancy, -a.skew); });
        }
        const double occupancy = std::min(challenger.occupancy, best.occupancy);
        if (occupancy >= knee_.occupancy &&
            intensity_ < knee_.intensity * occupancy * occupancy) {  // memory limits both
            return beats(
                [](const Arrangement& a) { return std::tuple(a.merit, -a.occupancy, -a.skew, -a.blocks_per_core); });
        }
        return beats(
            [](const Arrangement& a) { return std::tuple(a.occupancy, a.merit, -a.skew, -a.blocks_per_core); });
    }

    const TilerCase& problem_;
    Tile seed_;
    Count m_tiles_;
    Count n_tiles_;
    double a_penalty_;
    double b_penalty_;
    double a_cost_;  ///< of loading all of x1 once, per unit of k
    double b_cost_;
    double intensity_;
    double lines_in_l2_;  ///< rows of x1 or columns of x2
    Knees knees_;
    Knee knee_{};
};

}  // namespace

CoreSplit split_between_cores(const TilerCase& problem, const Tile& seed) {
    return CoreSearch(problem, seed).best_split(problem.batches());
}

}  // namespace cubesim
