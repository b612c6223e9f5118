// Tallies of the differences between two tensors: by size, and by place.
#pragma once

#include <array>
#include <vector>

#include "base/numbers/ulp.hpp"
#include "base/tensor.hpp"
#include "kernels/explainer.hpp"

namespace cubesim {

struct UlpHistogram {
    struct Bin {
        const char* label;
        std::int64_t maximum;
        Count count = 0;
    };

    std::array<Bin, 9> bins{{{"0", 0},
                             {"1", 1},
                             {"2", 2},
                             {"3-4", 4},
                             {"5-16", 16},
                             {"17-256", 256},
                             {">256", ulps_to_infinity - 1},
                             {"inf", ulps_to_infinity},
                             {"NaN", ulps_to_nan}}};
    std::int64_t largest = 0;  ///< between two finite numbers

    /// Counts the distance of each pair of elements.
    void add(const Tensor& one, const Tensor& other);
    Count nonzero() const;
};

/// Mismatches counted in a coarse grid over an output, with its batches stacked.
struct MismatchMap {
    Elements rows = 0;
    Elements columns = 0;
    Elements cell_rows = 0;
    Elements cell_columns = 0;
    std::vector<std::vector<Count>> counts;

    static MismatchMap over(const Tensor& output);
    void add(Elements index) { ++counts[index / columns / cell_rows][index % columns / cell_columns]; }
};

// Causes that show in the differences alone, whatever the operator.

/// Fewer differing outputs than this fit a pattern by chance.
constexpr Count min_evidence = 4;

/// Outputs are looked at as matrices, with their batches stacked. A vector has a value for each row.
inline Elements row_length(const Tensor& output) { return output.shape.size() < 2 ? 1 : output.shape.back(); }

/// The differences lie in one rectangle, in which the dump has one value throughout.
std::optional<Explanation> explain_as_unwritten(const OutputComparison& comparison);

/// An int4 dump has our values, in another order within each byte or int32.
std::optional<Explanation> explain_as_repacked(const OutputComparison& comparison, Count mismatches);

/// Each column of the dump is ours times, or plus, a number of its own.
std::optional<Explanation> explain_by_columns(const OutputComparison& comparison);

}  // namespace cubesim
