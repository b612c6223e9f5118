#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "kernels/add_rms_norm_quant/norm_plan.hpp"
#include "kernels/toolkit/quantizer/tolerant_explainer.hpp"

namespace cubesim::add_rms_norm_quant {
namespace {

/// The choices in which a dump may differ from the kernel.
struct NormRules {
    bool norms_rounded_sum = false;
    float epsilon = 0;
    bool divides = true;
};

class NormExplainer final : public quantizer::TolerantExplainer {
public:
    NormExplainer(const Setup& setup, const Tensors& inputs)
        : TolerantExplainer(quantizer::Allowance{VectorOpcode::sqrt, VectorOpcode::div}, setup.problem.x.rows(),
                            setup.problem.x.columns()),
          x_(inputs[x]),
          residual_(inputs[residual]),
          gamma_(inputs[gamma]),
          beta_(inputs[beta]),
          scale_(inputs[scale]),
          offset_(inputs[offset]),
          ours_{setup.norms_rounded_sum(), static_cast<float>(setup.problem.epsilon)},
          factors_(factors_by(ours_)) {}

    std::optional<Explanation> explain(const OutputComparison& output, Count mismatches) const override {
        if (output.slot != out.name) return std::nullopt;
        BestExplanation best(output, mismatches);
        const auto suspect = [&](std::string_view name, std::string_view text, const NormRules& rules) {
            const std::vector<float> factors = factors_by(rules);
            best.consider(name, text,
                          [&](Elements index) { return gives(output, index, unrounded(index, rules, factors)); });
        };
        suspect("other_kernel",
                ours_.norms_rounded_sum
                    ? "the dump norms the sum before it is rounded to bfloat16, as the kernel for more rows than cores "
                      "does: give the whole batch, and check --soc"
                    : "the dump norms the sum after it is rounded to bfloat16, as the kernel for no more rows than "
                      "cores does, and separate operators: check the batch and --soc",
                {!ours_.norms_rounded_sum, ours_.epsilon});
        suspect("other_epsilon", "the dump has an epsilon of 1e-5: give --epsilon 1e-5",
                {ours_.norms_rounded_sum, 1e-5F});
        suspect("other_epsilon", "the dump has an epsilon of 1e-6: give --epsilon 1e-6",
                {ours_.norms_rounded_sum, 1e-6F});
        suspect("multiplied", "the dump multiplies by the scale, as div_mode=False does",
                {ours_.norms_rounded_sum, ours_.epsilon, false});
        return best.found();
    }

    std::vector<Intermediate> path(std::string_view slot, Elements index) const override {
        if (slot != out.name) return {{"x", x_.as_float(index)}, {"residual", residual_.as_float(index)}};
        return {{"x plus the residual", sum_at(index, ours_)},
                {"1 / root mean square", factors_[index / columns_]},
                {"norm / scale + zero point", unrounded(index, ours_, factors_)}};
    }

private:
    bool accepts(const OutputComparison& output, Elements index) const override {
        return gives(output, index, unrounded(index, ours_, factors_));
    }

    float sum_at(Elements index, const NormRules& rules) const {
        const float sum = x_.as_float(index) + residual_.as_float(index);
        return rules.norms_rounded_sum ? static_cast<float>(value_of(DType::bfloat16, float_bits(DType::bfloat16, sum)))
                                       : sum;
    }

    /// For each row: running sums in the lanes of a repeat, and then a tree over those.
    std::vector<float> factors_by(const NormRules& rules) const {
        std::vector<float> factors(written_rows_);
        for (Elements row = 0; row < written_rows_; ++row) {
            std::array<float, vector_lanes> sums{};
            for (Elements column = 0; column < columns_; ++column) {
                const float value = sum_at(row * columns_ + column, rules);
                sums[column % vector_lanes] += value * value * (1.0F / static_cast<float>(columns_));
            }
            for (Elements left = vector_lanes / 2; left > 0; left /= 2) {
                for (Elements lane = 0; lane < left; ++lane) sums[lane] = sums[2 * lane] + sums[2 * lane + 1];
            }
            factors[row] = 1 / std::sqrt(sums[0] + rules.epsilon);
        }
        return factors;
    }

    float unrounded(Elements index, const NormRules& rules, const std::vector<float>& factors) const {
        const Elements column = index % columns_;
        float value = sum_at(index, rules) * factors[index / columns_] * gamma_.as_float(column);
        if (beta_) value += beta_.as_float(column);
        const float by = scale_.as_float(column);
        return (rules.divides ? value / by : value * by) + offset_.as_float(column);
    }

    Tensor x_;
    Tensor residual_;
    Tensor gamma_;
    Tensor beta_;
    Tensor scale_;
    Tensor offset_;
    NormRules ours_;
    std::vector<float> factors_;
};

}  // namespace

std::unique_ptr<Explainer> NormPlan::explainer(const Tensors& inputs, const ValueOptions& /*options*/) const {
    return std::make_unique<NormExplainer>(setup_, inputs);
}

}  // namespace cubesim::add_rms_norm_quant
