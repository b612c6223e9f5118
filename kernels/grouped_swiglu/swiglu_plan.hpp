#pragma once

#include "kernels/grouped_matmul/experts_plan.hpp"
#include "kernels/grouped_swiglu/operator.hpp"

namespace cubesim::grouped_swiglu {

/// How the used rows pass from the cube cores to the vector cores, through the workspace.
struct Chunking {
    Elements chunk_rows = 0;
    Elements rows_per_pass = 0;  ///< that a vector core holds at a time
    bool is_chunked = false;     ///< otherwise all rows are one chunk
    bool overlaps = true;        ///< the cube cores multiply a chunk while the one before it is finished
};

/// What the profiler calls the build that serves it.
std::string_view type_of(const GroupedProblem& problem);

/// The rules of docs/reference/fused.md. Throws Refusal or NotModelled.
GroupedProblem validate(const Call& call, const Soc& soc);

/// Throws InputError if the user's choices cannot run.
GroupedTiling tile_product(const GroupedProblem& problem, const Soc& soc, TileChoices& choices);
Chunking tile_rows(const GroupedProblem& problem, const Soc& soc, TileChoices& choices);

/// Of a vector core's buffers, while it finishes rows.
Bytes ub_bytes(const GroupedProblem& problem, Elements rows_per_pass);

/// What a row takes in the workspace: its sums, and with an int4 weight also its split.
inline Bytes workspace_row_bytes(const GroupedProblem& problem) {
    return sum_bytes * problem.n + (problem.has_int4_weight() ? problem.k : 0);
}

class SwigluPlan final : public ExpertsPlan {
public:
    /// Throws Refusal or InputError.
    SwigluPlan(const Platform& platform, const Call& call, const Overrides& overrides = {});

    Program program() const override;
    Summary summary() const override;
    Values fields() const override;
    LaunchDescription launch_description() const override;
    void compute(const Tensors& tensors, const ValueOptions& options) const override;
    Tensors random_inputs(std::uint64_t seed) const override;
    std::unique_ptr<Explainer> explainer(const Tensors& inputs, const ValueOptions& options) const override;
    AccuracyClass accuracy_class() const override;
    bool gains_from_static_graph() const override { return false; }
    std::vector<std::string> unmeasured(Bytes read_from_dram) const override;
    std::vector<std::string> input_warnings(const Tensors& inputs) const override;

    std::string_view type() const { return type_of(problem); }

    double limit;
    bool launches;
    Chunking chunking;

private:
    void describe_uses(const Call& call);
};

}  // namespace cubesim::grouped_swiglu
