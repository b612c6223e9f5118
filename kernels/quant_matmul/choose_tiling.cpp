#include "kernels/quant_matmul/choose_tiling.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/numbers/float_environment.hpp"
#include "kernels/quant_matmul/retile.hpp"
#include "kernels/quant_matmul/tilers/vendor_tiling.hpp"
#include "kernels/quant_matmul/tiling_rules.hpp"

namespace cubesim {
namespace {

std::optional<std::string> vendor_fault(const TilerCase& problem, const Tiling& tiling) {
    return tiling_fault(problem, with_fitting_l0c(problem, tiling));
}

/// One operand's fields: blocks side by side, blocks deep, and blocks held.
struct L1Fields {
    Count across;
    Count deep;
    Count held;
};

/// The vendor's tile, then ever smaller ones: narrower first, then shallower and double-buffered.
std::vector<L1Fields> smaller_tiles(Count across, Count deep, Count held) {
    const Count buffers = across > 0 && held == 2 * across * deep ? 2 : 1;
    std::vector<L1Fields> tiles;
    for (Count fewer = std::max<Count>(across, 1); fewer >= 1; --fewer)
        tiles.push_back({fewer, deep, buffers * fewer * deep});
    for (Count fewer = deep - 1; fewer >= 1; --fewer) tiles.push_back({1, fewer, 2 * fewer});
    return tiles;
}

/// The same blocks and cores, keeping as much of the vendor's tiles in L1 as fits.
std::optional<Tiling> with_smaller_l1_tiles(const TilerCase& problem, const Tiling& vendors) {
    const auto lines_held = [&](Count a, Count b) { return a * vendors.base_m + b * vendors.base_n; };
    std::optional<Tiling> best;
    Tiling tiling = vendors;
    for (const L1Fields& a : smaller_tiles(vendors.step_m, vendors.step_ka, vendors.depth_a1)) {
        for (const L1Fields& b : smaller_tiles(vendors.step_n, vendors.step_kb, vendors.depth_b1)) {
            const Count held = lines_held(a.held, b.held);
            if (held * vendors.base_k > problem.soc.l1_bytes ||
                (best && held <= lines_held(best->depth_a1, best->depth_b1)))
                continue;
            tiling.step_m = a.across;
            tiling.step_ka = a.deep;
            tiling.depth_a1 = a.held;
            tiling.step_n = b.across;
            tiling.step_kb = b.deep;
            tiling.depth_b1 = b.held;
            if (!vendor_fault(problem, tiling)) best = tiling;
        }
    }
    return best;
}

Tiling with_square_blocks(const TilerCase& problem, const Tiling& vendors) {
    const Retiled square = retile(problem, vendors, {{{&Tiling::base_m, 128}, {&Tiling::base_n, 128}}});
    return square.or_throw();
}

}  // namespace

TilingChoice choose_tiling(const TilerCase& problem, const Bank& bank) {
    const DefaultFloatEnvironment environment;
    TilingChoice choice = vendor_tiling(problem, bank);
    const std::optional<std::string> fault = vendor_fault(problem, choice.tiling);
    // The vendor notices only tiles that overflow the 310P's L1. It hands any other entry of a bank to its kernel.
    if (choice.path == TilingPath::bank && (!problem.soc.is_310p() || fits_310p_l1(problem, choice.tiling))) {
        if (const auto illegal = fault ? fault : unsafe_tiling_fault(problem, choice.tiling))
            throw InputError("the knowledge bank's entry for this problem is illegal: {}", *illegal);
    }
    if (choice.path == TilingPath::bank && bank.has_our_entry(problem)) {
        choice.vendors = false;
        choice.reason += ", and cubesim's tuning wrote the entry, so this is your tiling";
    }
    if (!fault) return choice;
    const std::optional<Tiling> nearest = with_smaller_l1_tiles(problem, choice.tiling);
    choice.tiling = nearest ? *nearest : with_square_blocks(problem, choice.tiling);
    choice.vendors = false;
    choice.reason += fmt::format(
        ". That tiling cannot run ({}), and what the vendor does then is unpublished: this one is ours", *fault);
    return choice;
}

}  // namespace cubesim
