#pragma once

#include "kernels/quant_matmul/operator.hpp"
#include "kernels/quant_matmul/tilers/tiler_case.hpp"
#include "kernels/quant_matmul/tiling.hpp"

namespace cubesim {

/// The one width of block at which published runs show the cost of rows that straddle lines.
constexpr Elements measured_straddling_width = 160;

class MatmulPlan final : public Plan {
public:
    MatmulPlan(Soc chip, Problem validated, TilingChoice chosen = {}, bool k_stagger = true);

    Program program() const override;
    Summary summary() const override;
    Values fields() const override { return fields_from_problem(problem); }
    LaunchDescription launch_description() const override;
    Tensors random_inputs(std::uint64_t seed) const override;
    std::vector<std::string> input_warnings(const Tensors& inputs) const override;
    std::string source_of_nan(const Tensors& inputs, Elements index) const override;
    std::unique_ptr<Explainer> explainer(const Tensors& inputs, const ValueOptions& options) const override;
    AccuracyClass accuracy_class() const override;
    std::vector<std::string> unmeasured(Bytes read_from_dram) const override;

    TilerCase launched() const { return {as_launched(problem, soc), soc}; }

    Problem problem;
    TilingChoice choice;
    bool k_stagger;
};

class Bank;

/// The vendor's tiler on this platform then looks its tilings up there.
void use_bank(Platform& platform, std::shared_ptr<const Bank> bank);

/// Throws Refusal or InputError.
MatmulPlan plan_matmul(const Platform& platform, const Call& call, const Overrides& overrides = {});

/// "m 512, k 4096, n 4096, per-token, bfloat16 out"
std::string problem_text(const Problem& problem);

}  // namespace cubesim
