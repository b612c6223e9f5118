// How many rows a rank's routed experts get in one step, and how those rows reach them.
#pragma once

#include "base/shape.hpp"
#include "model/chip/soc.hpp"
#include "studies/model/projections.hpp"

namespace cubesim {

enum class Dispatch : std::uint8_t { all_gather, mc2, all_to_all };

std::string_view name_of(Dispatch dispatch);

struct RoutedRows {
    Dispatch dispatch = Dispatch::all_gather;
    Elements capacity = 0;  ///< the m that the tiler sees
    Shape group_sizes;
    Elements rows_sent = 0;  ///< what this rank quantizes before an all-to-all; 0 if another kernel does that
};

/// For checking a call's rules, which do not depend on the routing.
inline RoutedRows a_row_each(const Projection& experts) {
    return {.capacity = experts.groups, .group_sizes = Shape(experts.groups, 1)};
}

/// Whether enable_fused_mc2=1 would put routing, dispatch, both of the experts' launches and combine in one kernel.
bool can_fuse_mc2(const Parallelism& parallel, const Soc& soc);

/// The rows of a typical rank when every token chooses `top_k` different experts uniformly, from a fixed seed. It is
/// the rank with the nearest to the expected number of active experts, among those that have any.
Shape typical_group_sizes(const Experts& experts, const Parallelism& parallel, Elements tokens);

/// vllm-ascend's choice of dispatch. `largest_graph` is the most tokens that a captured graph holds. Throws InputError
/// if the groups are not this rank's, or hold more rows than can arrive.
RoutedRows routed_rows(const Experts& experts, const Parallelism& parallel, const Soc& soc, Elements tokens,
                       Elements largest_graph, Shape group_sizes);

}  // namespace cubesim
