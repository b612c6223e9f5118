#include "kernels/grouped_swiglu/finishing.hpp"

namespace cubesim::grouped_swiglu {

Generator<RowPass> passes_of_share(const GroupList& list, Count chunk, Span share, Elements rows_per_pass) {
    for (const Span rows : cut(share, rows_per_pass)) {
        RowPass pass{chunk, rows, list.expert_of(std::max(rows.first - 1, share.first))};
        co_yield pass;
    }
}

/// Beside its size, only the places at which the expert changes tell one pass from another.
Pattern pattern_of(const RowPass& pass, const FusedSetup& setup, const TensorView& sums) {
    const Span rows = pass.rows;
    Pattern pattern{
        {rows.size},
        {sums.start(), setup.by_expert.row(pass.held_expert).start(), setup.token_scale.columns(rows).start(),
         setup.out.rows(rows).start(), setup.out_scale.columns(rows).start()}};
    for (Elements row = rows.first; row < rows.end();) {
        const Count expert = setup.list.expert_of(row);
        pattern.key.insert(pattern.key.end(), {row - rows.first, expert - pass.held_expert});
        row = setup.list.groups[expert].rows.end();
    }
    return pattern;
}

}  // namespace cubesim::grouped_swiglu
