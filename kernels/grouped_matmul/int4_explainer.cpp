// The usual reasons why a dump of a W4A8 grouped matmul differs from ours.
#include <cmath>
#include <vector>

#include "base/numbers/elements.hpp"
#include "kernels/grouped_matmul/int4_formula.hpp"
#include "kernels/grouped_matmul/int4_plan.hpp"
#include "kernels/grouped_matmul/operator.hpp"

namespace cubesim {
namespace {

class Int4Explainer final : public Explainer {
public:
    Int4Explainer(const Int4GroupedPlan& plan, const Tensors& inputs)
        : plan_(plan),
          problem_(plan.problem),
          product_(plan.problem, plan.list, inputs),
          token_scales_(inputs[grouped_matmul::x1_scale]) {}

    Leeway leeway(const std::vector<OutputComparison>& outputs) const override {
        return plan_.leeway_after_groups(outputs.front());
    }

    std::optional<Explanation> explain(const OutputComparison& output, Count mismatches) const override {
        BestExplanation best(output, mismatches);
        const auto consider = [&](const AssistedArithmetic& arithmetic, const char* name, const char* text) {
            best.consider(name, text, [&](Elements index) {
                return index >= written() ||
                       output.agrees(index, float_bits(problem_.out_dtype, value_at(index, arithmetic)));
            });
        };
        for (const auto& [arithmetic, name, text] : assisted_suspects) consider(arithmetic, name, text);
        consider({.splits_twice = true}, "x_overwritten",
                 "the dump is of a second call on the same x, which the first has overwritten: give each call a copy");
        if (!best.found() && !product_.has_right_assist()) consider_right_assist(best, output);
        if (!best.found()) consider_other_assist(best, output, mismatches);
        return best.found();
    }

    std::vector<Intermediate> path(std::string_view /*slot*/, Elements index) const override {
        std::vector<Intermediate> steps;
        if (index >= written()) return steps;
        const float value = product_.value(index / problem_.n, index % problem_.n, {}, &steps);
        steps.push_back({"output", value_of(problem_.out_dtype, float_bits(problem_.out_dtype, value))});
        return steps;
    }

private:
    Elements written() const { return plan_.list.rows() * problem_.n; }
    float value_at(Elements index, const AssistedArithmetic& arithmetic) const {
        return product_.value(index / problem_.n, index % problem_.n, arithmetic);
    }

    /// Another sum of the assist rounds differently, so the dump need only be far nearer to this than to ours.
    void consider_right_assist(BestExplanation& best, const OutputComparison& output) const {
        best.consider(
            "assist_wrong",
            "the dump has the assist bias 8 x scale x the sum of the weight's column, and the given bias is not that",
            [&](Elements index) {
                if (index >= written()) return true;
                const float right = value_at(index, {.assist = AssistedArithmetic::Assist::of_weight});
                const float room = std::abs(right) / 128 + std::abs(right - output.ours.as_float(index)) / 8;
                return std::abs(output.dump.as_float(index) - right) <= room;
            });
    }

    /// Any other assist moves a column by the same amount in each row of an expert, before the token's scale. An
    /// expert's first row gives that amount, so the evidence is in its other rows, and in shifts beyond rounding.
    void consider_other_assist(BestExplanation& best, const OutputComparison& output, Count mismatches) const {
        struct Shift {
            float size;
            float room;
        };
        const float rounding = problem_.out_dtype == DType::float16 ? 0x1p-10F : 0x1p-7F;
        const auto shift_at = [&](Elements index) {
            const float dump = output.dump.as_float(index);
            const float ours = output.ours.as_float(index);
            const float scale = token_scales_.as_float(index / problem_.n);
            return Shift{(dump - ours) / scale, rounding * (std::abs(dump) + std::abs(ours)) / std::abs(scale)};
        };
        std::vector<bool> fits(output.dump.size(), true);
        Count evidence = 0;
        for (Elements row = 0, first_row = 0; row < plan_.list.rows(); ++row) {
            if (plan_.list.expert_of(row) != plan_.list.expert_of(first_row)) first_row = row;
            for (Elements column = 0; row != first_row && column < problem_.n; ++column) {
                const Shift first = shift_at(first_row * problem_.n + column);
                const Shift own = shift_at(row * problem_.n + column);
                const float room = first.room + own.room;
                fits[row * problem_.n + column] = std::abs(own.size - first.size) <= room;
                evidence += std::abs(own.size) > 2 * room ? 1 : 0;
            }
        }
        if (4 * evidence < mismatches) return;
        best.consider("assist_differs",
                      "the dump has another assist bias than the given one: each column is off by the same amount in "
                      "all rows of an expert. It must be 8 x scale x the sum of the weight's column",
                      [&](Elements index) -> bool { return fits[index]; });
    }

    const Int4GroupedPlan& plan_;
    const GroupedProblem& problem_;
    AssistedProduct product_;
    Tensor token_scales_;
};

}  // namespace

std::unique_ptr<Explainer> Int4GroupedPlan::explainer(const Tensors& inputs, const ValueOptions& /*options*/) const {
    return std::make_unique<Int4Explainer>(*this, inputs);
}

}  // namespace cubesim
