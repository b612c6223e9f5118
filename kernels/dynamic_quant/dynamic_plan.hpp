#pragma once

#include "kernels/dynamic_quant/schedule/row_kernel.hpp"
#include "kernels/toolkit/quantizer/quantizer_plan.hpp"

namespace cubesim::dynamic_quant {

constexpr std::string_view profiler_type = "DynamicQuant";

Values fields_from_problem(const Problem& problem);

class DynamicPlan final : public quantizer::QuantizerPlan {
public:
    DynamicPlan(const Platform& platform, Problem problem, TileChoices choices);

    Summary summary() const override;
    Values fields() const override { return fields_from_problem(problem_); }
    Tensors random_inputs(std::uint64_t seed) const override;
    std::vector<std::string> unmeasured(Bytes read_from_dram) const override;
    std::unique_ptr<Explainer> explainer(const Tensors& inputs, const ValueOptions& options) const override;

private:
    void note_vendor_faults();

    Problem problem_;
    Setup setup_;
};

}  // namespace cubesim::dynamic_quant
