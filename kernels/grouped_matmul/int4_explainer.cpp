// The usual reasons why a dump of a W4A8 grouped matmul differs from ours.
#include <cmath>

#include "base/numbers/elements.hpp"
#include "kernels/grouped_matmul/int4_formula.hpp"
#include "kernels/grouped_matmul/int4_plan.hpp"

namespace cubesim {
namespace {

class Int4Explainer final : public Explainer {
public:
    Int4Explainer(const Int4GroupedPlan& plan, const Tensors& inputs)
        : plan_(plan), problem_(plan.problem), product_(plan.problem, plan.list, inputs) {}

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
        if (!best.found() && !product_.doubts_about_assist().empty()) consider_right_assist(best, output);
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

    const Int4GroupedPlan& plan_;
    const GroupedProblem& problem_;
    AssistedProduct product_;
};

}  // namespace

std::unique_ptr<Explainer> Int4GroupedPlan::explainer(const Tensors& inputs, const ValueOptions& /*options*/) const {
    return std::make_unique<Int4Explainer>(*this, inputs);
}

}  // namespace cubesim
