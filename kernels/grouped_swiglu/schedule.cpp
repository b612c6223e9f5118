#include "kernels/grouped_swiglu/schedule.hpp"

#include <algorithm>
#include <utility>

namespace cubesim::grouped_swiglu {

namespace {

/// The cube multiplies two half-rows for each row of x if the weight is int4.
Count product_rows_per_row(const GroupedProblem& problem) { return problem.has_int4_weight() ? 2 : 1; }

}  // namespace

Program SwigluPlan::program() const {
    Program program;
    if (!launches) return program;
    Streams streams = (problem.has_int4_weight() ? int4_streams : int8_streams)(*this, program.regions);
    program.launches.push_back({std::string(type()),
                                tiling.used_cores,
                                {CoreKind::cube, CoreKind::vector, CoreKind::vector},
                                std::move(streams)});
    return program;
}

TensorView place_workspace(const SwigluPlan& plan, std::string name, DType dtype, Elements columns,
                           std::vector<Region>& regions) {
    const Elements used = plan.list.rows();
    const Elements held = plan.chunking.is_chunked ? std::min(plan.chunking.chunk_rows, used) : used;
    const MatrixShape chunks{used > held ? 2 : 1, held * product_rows_per_row(plan.problem), bytes_for(columns, dtype)};
    regions.push_back({std::move(name), Role::workspace, chunks});
    return TensorView::global(in_gm(regions.size() - 1), dtype, chunks);
}

void FusedSetup::place_vector_tensors(const SwigluPlan& plan, std::vector<Region>& regions) {
    by_expert = *plan.place(problem.has_int4_weight() ? assist : x2_scale, Role::weight, regions);
    token_scale = *plan.place(x1_scale, Role::activation, regions);
    out = *plan.place(grouped_swiglu::out, Role::output, regions);
    out_scale = *plan.place(grouped_swiglu::out_scale, Role::output, regions);
}

TensorView sums_of(const RowPass& pass, const FusedSetup& setup) {
    const Count times = product_rows_per_row(setup.problem);
    const Elements first = pass.rows.first - setup.chunk(pass.chunk).first;
    return setup.tensors.out.matrix(pass.chunk % 2).rows({first * times, pass.rows.size * times});
}

Generator<RowPass> passes_of_share(const GroupList& list, Count chunk, Span share, Elements rows_per_pass) {
    for (const Span rows : cut(share, rows_per_pass)) {
        RowPass pass{chunk, rows, list.expert_of(std::max(rows.first - 1, share.first))};
        co_yield pass;
    }
}

/// Beside its size, only the places at which the expert changes tell one pass from another.
Pattern pattern_of(const RowPass& pass, const FusedSetup& setup) {
    const Span rows = pass.rows;
    Pattern pattern{
        {rows.size},
        {sums_of(pass, setup).start(), setup.by_expert.row(pass.held_expert).start(),
         setup.token_scale.columns(rows).start(), setup.out.rows(rows).start(), setup.out_scale.columns(rows).start()}};
    for (Elements row = rows.first; row < rows.end();) {
        const Count expert = setup.list.expert_of(row);
        pattern.key.insert(pattern.key.end(), {row - rows.first, expert - pass.held_expert});
        row = setup.list.groups[expert].rows.end();
    }
    return pattern;
}

}  // namespace cubesim::grouped_swiglu
