// The usual reasons why a dump differs from our result.
#pragma once

#include <optional>

#include "studies/verify/formula.hpp"

namespace cubesim {

struct Comparison {
    const LoadedJob& call;
    ValueOptions options;
    Tensor ours;
    Tensor dump;
    Tensor sums;
    std::optional<std::int64_t> tolerance;  ///< in ULPs; without one, bit for bit

    /// Whether the dump has this value there.
    bool agrees(Elements index, std::uint64_t bits) const {
        return bits == dump.bits(index) ||
               (tolerance && ulp_distance(dump.dtype, bits, dump.bits(index)) <= *tolerance);
    }
    bool differs(Elements index) const { return !agrees(index, ours.bits(index)); }
    Formula formula(const Arithmetic& arithmetic = {}) const { return {call, sums, options.overflow, arithmetic}; }
};

/// Fewer differing outputs than this fit a pattern by chance.
constexpr Count least_evidence = 4;

struct Explanation {
    std::string name;
    std::string text;
    Count unexplained = 0;  ///< outputs that still differ, of which a few are allowed
};

/// Tries changes to the arithmetic and to the weight's layout, and then patterns in the differences themselves.
std::optional<Explanation> explain(const Comparison& comparison, Count mismatches);

/// The differences lie in one rectangle, in which the dump has one value throughout.
std::optional<Explanation> explain_as_unwritten(const Comparison& comparison);

/// Each column of the dump is ours times, or plus, a number of its own.
std::optional<Explanation> explain_by_columns(const Comparison& comparison);

}  // namespace cubesim
