// The grouped matmul of int8 activations and an int4 weight.
#pragma once

#include "kernels/grouped_matmul/experts_plan.hpp"
#include "kernels/grouped_matmul/operator.hpp"

namespace cubesim {

/// Its blocks count half-rows, two for each row of x, and its slices whole rows. The problem must not be empty.
GroupedTiling tile_int4_grouped(const GroupedProblem& problem, const Soc& soc, TileChoices& choices);

/// The steps of k that the Norm scheduler keeps in the head of each operand's L1.
Count head_steps(const GroupedProblem& problem, const GroupedTiling& tiling);

class Int4GroupedPlan final : public ExpertsPlan {
public:
    /// Throws InputError.
    Int4GroupedPlan(const Platform& platform, const GroupedProblem& validated, const Call& call,
                    const Overrides& overrides);

    Program program() const override;
    Summary summary() const override;
    Values fields() const override;
    LaunchDescription launch_description() const override { return grouped_launch(); }
    void compute(const Tensors& tensors, const ValueOptions& options) const override;
    Tensors random_inputs(std::uint64_t seed) const override;
    std::vector<std::string> input_warnings(const Tensors& inputs) const override;
    std::unique_ptr<Explainer> explainer(const Tensors& inputs, const ValueOptions& options) const override;
    AccuracyClass accuracy_class() const override { return grouped_matmul::int4_accuracy; }
    bool gains_from_static_graph() const override { return false; }
    std::vector<std::string> unmeasured(Bytes read_from_dram) const override;
};

}  // namespace cubesim
