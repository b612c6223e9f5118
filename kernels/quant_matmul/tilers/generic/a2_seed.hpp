// The steps by which the A2/A3 planner grows one seed tile into a plan and scores it.
#pragma once

#include "kernels/quant_matmul/tilers/plan.hpp"

namespace cubesim {

/// In elements; k is the depth of a load into L1.
struct Tile {
    Elements m = 0;
    Elements n = 0;
    Elements k = 0;
};

/// The planner knows only 192 MiB parts and slower ones.
inline bool has_full_l2(const TilerCase& problem) { return problem.soc.l2_bytes == 192 * mib; }

/// The planner's allowance in L1 for each column's bias and scale. It counts 16-bit words, and uses them as bytes.
inline Bytes bias_allowance(const TilerCase& problem) { return problem.int32_bias() ? 1 : 0; }
inline Bytes column_allowance(const TilerCase& problem) {
    return bias_allowance(problem) + (problem.per_channel && !problem.mixed() ? 4 : 0);
}

inline Elements padded_depth(const TilerCase& problem) { return round_up(problem.k, int8_depth); }

/// The depth of each load of an operand with `lines` rows or columns, while the other stays in L1.
Elements streaming_depth(const TilerCase& problem, Elements lines);

/// Which operands' tiles span all of k in L1.
enum class Resident : std::uint8_t { none, a, b, both };

struct CoreSplit {
    Tile tile;
    Resident resident = Resident::none;
    Count batch_cores = 1;
    Count m_cores = 1;
    Count n_cores = 1;
};

CoreSplit split_between_cores(const TilerCase& problem, const Tile& seed);

struct LoadDepths {
    Elements a = 0;
    Elements b = 0;
};

LoadDepths choose_load_depths(const TilerCase& problem, const CoreSplit& split);

/// In cycles. `two_accumulators` is what the estimate assumes, not what the plan will get.
double estimate_time(const TilerCase& problem, const TilerPlan& plan, const CoreShare& share, bool two_accumulators);

}  // namespace cubesim
