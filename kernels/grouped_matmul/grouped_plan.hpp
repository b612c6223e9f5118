#pragma once

#include "kernels/grouped_matmul/experts_plan.hpp"
#include "kernels/grouped_matmul/operator.hpp"

namespace cubesim {

constexpr std::string_view grouped_profiler_type = "GroupedMatmul";

class GroupedPlan final : public ExpertsPlan {
public:
    /// Throws Refusal or InputError.
    GroupedPlan(const Platform& platform, const Call& call, const Overrides& overrides = {});

    Program program() const override;
    Summary summary() const override;
    Values fields() const override;
    LaunchDescription launch_description() const override { return grouped_launch(); }
    void compute(const Tensors& tensors, const ValueOptions& options) const override;
    Tensors random_inputs(std::uint64_t seed) const override;
    std::string source_of_nan(const Tensors& inputs, Elements index) const override;
    std::unique_ptr<Explainer> explainer(const Tensors& inputs, const ValueOptions& options) const override;
    AccuracyClass accuracy_class() const override;
    bool gains_from_static_graph() const override { return !tiling.variant.is_fixed; }
    std::vector<std::string> unmeasured(Bytes read_from_dram) const override;

    bool k_stagger;

private:
    void describe_uses(const Call& call);
};

}  // namespace cubesim
