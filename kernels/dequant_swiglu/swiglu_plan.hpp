#pragma once

#include <array>

#include "kernels/dequant_swiglu/schedule.hpp"
#include "kernels/toolkit/quantizer/quantizer_plan.hpp"

namespace cubesim::dequant_swiglu {

class SwigluPlan final : public quantizer::QuantizerPlan {
public:
    /// `problem` is what validate() made of the call.
    SwigluPlan(const Soc& chip, const Call& call, Problem problem, quantizer::TileChoices choices);

    Summary summary() const override;
    Values fields() const override { return problem_.fields(); }
    LaunchDescription launch_description() const override;
    Tensors random_inputs(std::uint64_t seed) const override;
    AccuracyClass accuracy_class() const override;
    std::vector<std::string> unmeasured(Bytes read_from_dram) const override;
    std::unique_ptr<Explainer> explainer(const Tensors& inputs, const ValueOptions& options) const override;

private:
    Problem problem_;
    Tiling tiling_;
};

/// The fields that our own profiles keep beside the tensors.
inline constexpr std::array<Field, 3> recorded_fields{group_sizes, swiglu_mode, swiglu_limit};

}  // namespace cubesim::dequant_swiglu
