// How deep along k the A2/A3 planner makes each load into L1.
// Follows cache_tiling.cc and gemm/ in src/common/op_host/op_tiling/ of the vendor's cann-ops.
#include <algorithm>
#include <cmath>

#include "kernels/quant_matmul/tilers/divisors.hpp"
#include "kernels/quant_matmul/tilers/generic/a2_seed.hpp"

namespace cubesim {
namespace {

constexpr Bytes efficient_load_bytes = 64 * kib;
constexpr Bytes cache_line = 512;

/// The least multiple of `step` from `lowest` to `highest` that divides `total`.
std::optional<Elements> min_dividing_multiple(Elements total, Elements step, Elements lowest, Elements highest) {
    for (Elements depth = round_up(lowest, step); depth <= std::min(highest, total); depth += step) {
        if (total % depth == 0) return depth;
    }
    return std::nullopt;
}

/// For the operand that streams past a resident one: whole cache lines where k is its contiguous axis and they fit.
Elements streamed_beside_resident(const TilerCase& problem, Elements lines, bool k_contiguous, Bytes space) {
    const Elements depth = streaming_depth(problem, lines);
    if (!k_contiguous) return depth;
    return min_dividing_multiple(padded_depth(problem), cache_line, depth, space / lines / 2).value_or(depth);
}

struct OperandStream {
    Elements lines;
    Elements depth;
};

/// Deepens `grown` as far as two buffers of each fit, then gives what is left to `other`.
void grow(const TilerCase& problem, Bytes space, OperandStream& grown, OperandStream& other) {
    const Elements deepest =
        std::min(padded_depth(problem), (space - 2 * other.lines * other.depth) / (2 * grown.lines));
    if (deepest < grown.depth || grown.depth == 0) return;
    grown.depth = round_down(deepest, grown.depth);
    const Fractals room = (space - 2 * grown.lines * grown.depth) / other.lines / (2 * int8_depth);
    const Fractals depth = largest_divisor(grown.depth / int8_depth, std::min(problem.k_fractals(), room));
    other.depth = int8_depth * std::max<Fractals>(1, depth);
}

LoadDepths both_streamed(const TilerCase& problem, const Tile& tile) {
    const Bytes space = problem.soc.l1_bytes - 2 * column_allowance(problem) * tile.n;
    const Elements efficient = ceil_div(efficient_load_bytes, std::max(tile.m, tile.n));
    const Elements strided = min_dividing_multiple(tile.k, int8_depth, efficient, tile.k).value_or(tile.k);
    const Elements contiguous = std::min(round_up(strided, cache_line), tile.k);
    OperandStream a{tile.m, problem.transpose_x1 ? strided : contiguous};
    OperandStream b{tile.n, problem.transpose_x2 ? contiguous : strided};

    const bool ragged_k = padded_depth(problem) % 256 != 0;
    if (problem.transpose_x2 && !problem.transpose_x1) {
        a.depth = b.depth = round_down(std::min(padded_depth(problem), space / (2 * (tile.m + tile.n))), contiguous);
        grow(problem, space, a, b);
    } else if (ragged_k && problem.no_transposes()) {
        grow(problem, space, a, b);
    } else if (ragged_k && problem.transpose_x2) {
        grow(problem, space, b, a);
    } else if (space != problem.soc.l1_bytes && 2 * (tile.m * a.depth + tile.n * b.depth) > space) {
        // The vendor leaves this count of fractals where elements belong.
        a.depth = b.depth = std::max<Fractals>(1, space / 2 / (tile.m + tile.n) / int8_depth);
    }
    return {a.depth, b.depth};
}

}  // namespace

Elements streaming_depth(const TilerCase& problem, Elements lines) {
    const Fractals total = problem.k_fractals();
    const Fractals wanted = ceil_div(efficient_load_bytes / int8_depth, lines);
    const Fractals depth = min_dividing_multiple(total, 1, wanted, total).value_or(total);
    // The vendor's search for a divisor gives up when it would cross the square root.
    const auto root = static_cast<Fractals>(std::sqrt(total));
    return int8_depth * (wanted < root && root <= depth ? total : depth);
}

LoadDepths choose_load_depths(const TilerCase& problem, const CoreSplit& split) {
    const Tile& tile = split.tile;
    if (problem.k <= tile.k || split.resident == Resident::both) return {tile.k, tile.k};
    const Elements whole = padded_depth(problem);
    const Bytes l1 = problem.soc.l1_bytes;
    const Bytes bias = bias_allowance(problem) * tile.n;
    if (split.resident == Resident::a) {
        return {whole, streamed_beside_resident(problem, tile.n, problem.transpose_x2, l1 - 2 * bias - whole * tile.m)};
    }
    if (split.resident == Resident::b) {
        return {streamed_beside_resident(problem, tile.m, !problem.transpose_x1, l1 - bias - whole * tile.n), whole};
    }
    return both_streamed(problem, tile);
}

}  // namespace cubesim
