#pragma once

#include "kernels/grouped_matmul/group_list.hpp"
#include "kernels/grouped_matmul/operator.hpp"
#include "kernels/grouped_matmul/tiler.hpp"

namespace cubesim {

constexpr std::string_view grouped_profiler_type = "GroupedMatmul";

class GroupedPlan final : public Plan {
public:
    /// Throws Refusal or InputError. Until a call has the values of its list, the plan has a tiling but no groups.
    GroupedPlan(const Platform& platform, const Call& call);

    Program program() const override;
    Summary summary() const override;
    Values fields() const override;
    LaunchDescription launch_description() const override;
    void compute(const Tensors& tensors, const ValueOptions& options) const override;
    void convert_inputs_to_nz(Tensors& inputs) const override;
    Tensors random_inputs(std::uint64_t seed) const override;
    std::string source_of_nan(const Tensors& inputs, Elements index) const override;
    std::unique_ptr<Explainer> explainer(const Tensors& inputs, const ValueOptions& options) const override;
    AccuracyClass accuracy_class() const override;
    bool gains_from_static_graph() const override { return !tiling.variant.is_fixed; }
    std::vector<std::string> unmeasured(Bytes read_from_dram) const override;

    GroupedProblem problem;
    GroupedTiling tiling;
    Shape entries;  ///< the values of the list
    GroupList list;
    bool k_stagger;

private:
    void describe_uses(const Call& call);
    std::string title() const;
};

/// The values of a list as a tensor of that shape.
Tensor group_list_tensor(const Shape& entries, const Shape& shape);

}  // namespace cubesim
