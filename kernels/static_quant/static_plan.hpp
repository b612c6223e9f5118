#pragma once

#include "kernels/static_quant/tiling.hpp"
#include "kernels/toolkit/quantizer/quantizer_plan.hpp"

namespace cubesim::static_quant {

constexpr std::string_view multiplying_type = "AscendQuantV2";
constexpr std::string_view dividing_type = "Quantize";

class StaticPlan final : public quantizer::QuantizerPlan {
public:
    StaticPlan(const Soc& chip, Problem problem);

    Summary summary() const override;
    Values fields() const override { return fields_from_problem(problem_); }
    LaunchDescription launch_description() const override;
    Tensors random_inputs(std::uint64_t seed) const override;
    std::vector<std::string> unmeasured(Bytes read_from_dram) const override;
    std::unique_ptr<Explainer> explainer(const Tensors& inputs, const ValueOptions& options) const override;

private:
    Problem problem_;
    Tiling tiling_;
};

}  // namespace cubesim::static_quant
