#pragma once

#include "kernels/add_rms_norm_quant/problem.hpp"
#include "kernels/toolkit/quantizer/quantizer_plan.hpp"

namespace cubesim::add_rms_norm_quant {

struct Setup {
    Family family = Family::atlas_a2;
    Problem problem;
    Elements rows_per_core = 0;  ///< the last core takes what is left
    bool is_one_row = false;     ///< which kernel it is; the other is row_loop
    TensorView x;
    TensorView residual;
    TensorView gamma;
    TensorView beta;
    TensorView scale;
    TensorView offset;
    TensorView y;
    TensorView sum;

    /// Whether the norm is that of the sum as it is written, in bfloat16, and not as it was computed.
    bool norms_rounded_sum() const { return is_one_row || problem.has_beta; }
};

std::unique_ptr<quantizer::CoreKernel> norm_kernel(std::shared_ptr<const Setup> setup, Count core);

class NormPlan final : public quantizer::QuantizerPlan {
public:
    /// `problem` is what validate() made of the call.
    NormPlan(const Soc& chip, const Call& call, const Problem& problem, quantizer::TileChoices choices);

    Summary summary() const override;
    Values fields() const override;
    LaunchDescription launch_description() const override;
    Tensors random_inputs(std::uint64_t seed) const override;
    AccuracyClass accuracy_class() const override { return accuracy; }
    std::vector<std::string> unmeasured(Bytes read_from_dram) const override;
    std::unique_ptr<Explainer> explainer(const Tensors& inputs, const ValueOptions& options) const override;

private:
    Setup setup_;
};

}  // namespace cubesim::add_rms_norm_quant
