#pragma once

#include "kernels/static_quant/tiling.hpp"
#include "kernels/toolkit/quantizer/core_kernel.hpp"
#include "kernels/toolkit/quantizer/quantizer_plan.hpp"

namespace cubesim::static_quant {

struct Setup {
    Family family = Family::atlas_a2;
    Problem problem;
    Tiling tiling;
    TensorView x;  ///< with the tiling's rows and columns, like y
    TensorView scale;
    TensorView offset;
    TensorView y;
};

/// AscendQuantV2's kernel. With a DIV in place of its MUL, it also stands in for Quantize's, which is not known.
std::unique_ptr<quantizer::CoreKernel> strip_kernel(std::shared_ptr<const Setup> setup, Count group);

constexpr std::string_view multiplying_type = "AscendQuantV2";
constexpr std::string_view dividing_type = "Quantize";

class StaticPlan final : public quantizer::QuantizerPlan {
public:
    StaticPlan(const Soc& chip, Problem problem, TileChoices choices);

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
