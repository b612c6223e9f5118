// The 310P planner's choice of tiles in L1: stream both operands, hold one, or hold both. Sizes are in fractals.
// Follows cache_tiling.cc and gemm/ in src/common/op_host/op_tiling/ of the vendor's cann-ops.
#include <optional>
#include <tuple>

#include "kernels/quant_matmul/tilers/generic/v200_steps.hpp"

namespace cubesim {
namespace {

/// One operand's tile.
struct L1Tile {
    Fractals side = 0;  ///< of the L0 block
    Fractals depth = 0;
    Count blocks = 1;
    Count buffers = 1;

    Fractals fractals() const { return side * blocks * depth * buffers; }
};

struct L1Option {
    L1Tile a;
    L1Tile b;
    bool a_held = false;
};

class TileSearch {
public:
    TileSearch(const TilerCase& problem, const CoreShare& share, const TilerPlan& plan)
        : problem_(problem),
          share_(share),
          plan_(plan),
          whole_(problem.k_fractals()),
          m_blocks_(ceil_div(share.m, plan.m_l0)),
          n_blocks_(ceil_div(share.n, plan.n_l0)),
          scale_room_(problem.per_channel ? 6 : 0) {}

    L1Option best_option() const {
        std::optional<L1Option> best;
        const auto rank = [&](const L1Option& option) {
            return std::tuple(-strips_loaded(option), option.a.blocks + option.b.blocks);
        };
        for (const std::optional<L1Option>& option : {std::optional(streamed()), a_held(), b_held(), both_held()}) {
            if (!option || option->a.fractals() <= 0 || option->b.fractals() <= 0) continue;
            if (!best || rank(*option) > rank(*best)) best = option;
        }
        return best.value_or(L1Option{one_block(plan_.m_l0), one_block(plan_.n_l0)});
    }

private:
    L1Tile one_block(Fractals side, Count buffers = 1) const { return {side, plan_.k_l0, 1, buffers}; }
    L1Tile all_of_a() const { return {plan_.m_l0, whole_, m_blocks_}; }
    L1Tile all_of_b() const { return {plan_.n_l0, whole_, n_blocks_}; }
    Fractals room_beside(Fractals occupied) const { return problem_.soc.l1_bytes / fractal_bytes - occupied; }

    bool fits(const L1Tile& a, const L1Tile& b) const {
        const Bytes scales = 64 * scale_room_ * b.buffers * b.blocks * b.side;
        return fractal_bytes * (a.fractals() + b.fractals()) + scales <= problem_.soc.l1_bytes;
    }

    /// x1 passes through one half of UB, where rows of 512 bytes are padded.
    bool stages(const L1Tile& a, Fractals depth) const {
        const Bytes padding = depth == 16 ? fractal_rows * a.side * a.blocks : 0;
        return fractal_bytes * a.side * depth + padding <= problem_.soc.ub_bytes / 2;
    }

    Fractals trimmed_to_ub(const L1Tile& a, Fractals depth) const {
        while (!stages(a, depth)) depth -= plan_.k_l0;
        return depth;
    }

    Fractals deepest_in_ub() const { return problem_.soc.ub_bytes / 2 / fractal_bytes / plan_.m_l0; }

    Fractals deepest(const L1Tile& tile, Fractals occupied) const {
        if (tile.blocks == 0) return 0;
        return std::min(whole_, room_beside(occupied) / (tile.blocks * tile.side * tile.buffers));
    }

    /// The deepest load within `depth` that divides k into whole MMADs.
    Fractals snapped(Fractals depth) const {
        return plan_.k_l0 * largest_divisor(whole_ / plan_.k_l0, depth / plan_.k_l0);
    }

    /// Deep enough to fill the load queue and to make an efficient transfer.
    Fractals useful_depth(const L1Tile& tile) const {
        constexpr Count queued_loads = 50;
        constexpr Fractals efficient_transfer = 32;
        return plan_.k_l0 * std::max(queued_loads / loads_per_mmad(plan_),
                                     ceil_div(ceil_div(efficient_transfer, tile.side), plan_.k_l0));
    }

    Count max_blocks(const L1Tile& tile, Count total, Fractals occupied, Fractals scale_room) const {
        return largest_divisor(total, room_beside(occupied) / (tile.side * (whole_ * tile.buffers + scale_room)));
    }

    void widen(L1Tile& a, L1Tile& b) const {
        const auto widen_a = [&] { a.blocks = max_blocks(a, m_blocks_, b.fractals(), 0); };
        const bool a_first =
            padded_to_power_of_two(problem_.m_fractals()) > padded_to_power_of_two(problem_.n_fractals());
        if (a_first) widen_a();
        b.blocks = max_blocks(b, n_blocks_, a.fractals(), problem_.per_channel ? scale_room_ + 1 : 0);
        if (!a_first) widen_a();
    }

    L1Option streamed() const {
        L1Tile a = one_block(plan_.m_l0, 2);
        L1Tile b = one_block(plan_.n_l0, 2);
        if (share_.m != plan_.m_l0) {
            for (const auto& [a_buffers, b_buffers] : {std::pair{2, 2}, {2, 1}, {1, 1}}) {
                if (!fits(one_block(a.side, a_buffers), {b.side, whole_, 1, b_buffers})) continue;
                a.buffers = a_buffers;
                b.buffers = b_buffers;
                break;
            }
        }
        if (plan_.k_l0 == whole_) widen(a, b);
        if (a.side > b.side) {
            a.depth = snapped(trimmed_to_ub(a, std::min(deepest(a, b.fractals()), deepest_in_ub())));
            b.depth = snapped(std::min(deepest(b, a.fractals()), useful_depth(b)));
        } else {
            b.depth = snapped(deepest(b, a.fractals()));
            a.depth = snapped(std::min(trimmed_to_ub(a, deepest(a, b.fractals())), useful_depth(a)));
        }
        Fractals& longer = a.depth > b.depth ? a.depth : b.depth;
        if (const Fractals shorter = std::min(a.depth, b.depth); shorter > 0) {
            longer = shorter * largest_divisor(whole_ / shorter, longer / shorter);
        }
        return {a, b};
    }

    std::optional<L1Option> a_held() const {
        const L1Tile a = all_of_a();
        if (!fits(a, one_block(plan_.n_l0)) || !stages(a, whole_)) return std::nullopt;
        L1Tile b = one_block(plan_.n_l0, fits(a, one_block(plan_.n_l0, 2)) ? 2 : 1);
        b.depth = snapped(std::min(deepest(b, whole_ * share_.m), useful_depth(b)));
        if (b.depth == whole_) b.blocks = max_blocks(b, n_blocks_, whole_ * share_.m, scale_room_);
        return L1Option{a, b, true};
    }

    std::optional<L1Option> b_held() const {
        const L1Tile b = all_of_b();
        if (!fits(one_block(plan_.m_l0), b)) return std::nullopt;
        L1Tile a = one_block(plan_.m_l0, fits(one_block(plan_.m_l0, 2), b) ? 2 : 1);
        const Fractals staged = trimmed_to_ub(a, std::min(deepest(a, whole_ * share_.n), deepest_in_ub()));
        a.depth = snapped(std::min(staged, useful_depth(a)));
        if (a.depth == whole_) a.blocks = max_blocks(a, m_blocks_, whole_ * share_.n, 0);
        return L1Option{a, b};
    }

    std::optional<L1Option> both_held() const {
        if (!fits(all_of_a(), all_of_b()) || !stages(all_of_a(), whole_)) return std::nullopt;
        return L1Option{all_of_a(), all_of_b(), true};
    }

    Count strips_loaded(const L1Option& option) const {
        const bool a_once = option.a_held || (option.a.depth == whole_ && option.a.blocks * option.a.side == share_.m);
        return share_.m * (a_once ? 1 : n_blocks_) + share_.n * (option.b.depth == whole_ ? 1 : m_blocks_);
    }

    const TilerCase& problem_;
    const CoreShare& share_;
    const TilerPlan& plan_;
    Fractals whole_;  ///< all of k
    Count m_blocks_;
    Count n_blocks_;
    Fractals scale_room_;
};

}  // namespace

void choose_v200_tiles(const TilerCase& problem, const CoreShare& share, TilerPlan& plan) {
    const L1Option option = TileSearch(problem, share, plan).best_option();
    plan.k_al1 = option.a.depth;
    plan.m_al1 = option.a.blocks;
    plan.db_al1 = option.a.buffers;
    plan.k_bl1 = option.b.depth;
    plan.n_bl1 = option.b.blocks;
    plan.db_bl1 = option.b.buffers;
}

}  // namespace cubesim
