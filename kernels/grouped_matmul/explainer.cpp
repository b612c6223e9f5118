// What a dump of a grouped matmul may hold, and the usual reasons why it holds something else.
#include <algorithm>

#include "kernels/grouped_matmul/grouped_plan.hpp"
#include "kernels/weight_layout/operators.hpp"

namespace cubesim {
namespace {

namespace gm = grouped_matmul;

/// The defaults are what the device does.
struct GroupedArithmetic {
    bool adds_bias = true;
    bool applies_token_scale = true;
    bool scales_first = false;
    bool first_experts_scale = false;
    OverflowMode overflow = OverflowMode::inf_nan;
};

class GroupedExplainer final : public Explainer {
public:
    GroupedExplainer(const GroupedPlan& plan, Tensors inputs, const ValueOptions& options)
        : plan_(plan), problem_(plan.problem), inputs_(std::move(inputs)), options_(options) {}

    Leeway leeway(const std::vector<OutputComparison>& outputs) const override {
        return plan_.leeway_after_groups(outputs.front());
    }

    std::optional<Explanation> explain(const OutputComparison& output, Count mismatches) const override {
        BestExplanation best(output, mismatches);
        consider_arithmetic(best, output);
        consider_other_list_type(best, output);
        consider_layouts(best, output);
        return best.found();
    }

    std::vector<Intermediate> path(std::string_view /*slot*/, Elements index) const override {
        std::vector<Intermediate> steps;
        if (index < written()) bits_at(index, {}, &steps);
        return steps;
    }

private:
    Elements written() const { return plan_.list.rows() * problem_.n; }

    /// With every expert, whether or not it is in use.
    const Tensor& given_weight() const { return inputs_[inputs_.contains(gm::plain_x2) ? gm::plain_x2 : gm::x2]; }

    /// The output of a call like ours, but for what `change` does to it and to its tensors.
    template <class Change>
    Tensor output_if(const Change& change) const {
        Call call = grouped_matmul_operator().call_from_fields(plan_.fields());
        call.tensors.set(gm::group_list, description_of(inputs_[gm::group_list]));
        call.attributes.set(gm::list_entries, plan_.entries);
        Tensors tensors = inputs_;
        tensors.set(gm::x2, given_weight());
        change(call, tensors);
        const GroupedPlan other(Platform{plan_.soc}, call);
        other.convert_inputs_to_nz(tensors);
        tensors.set(gm::out, other.allocate_outputs()[gm::out]);
        other.compute(tensors, options_);
        return tensors[gm::out];
    }

    const Tensor& sums() const {
        if (sums_) return sums_;
        sums_ = output_if([&](Call& call, Tensors& /*tensors*/) {
            call.tensors.erase(gm::bias);
            call.tensors.set(gm::out, TensorDescription{{problem_.m, problem_.n}, DType::int32});
        });
        return sums_;
    }

    std::uint64_t bits_at(Elements index, const GroupedArithmetic& arithmetic,
                          std::vector<Intermediate>* steps = nullptr) const {
        const auto step = [steps](std::string_view what, auto value) {
            if (steps != nullptr) steps->push_back({std::string(what), static_cast<double>(value)});
            return value;
        };
        const Elements row = index / problem_.n;
        const Elements column = index % problem_.n;
        const Elements channel = step("expert", plan_.list.expert_of(row)) * problem_.n + column;
        std::int64_t total = load<std::int32_t>(sums().bytes.data(), index);
        if (problem_.has_bias && arithmetic.adds_bias)
            total += step("bias", load<std::int32_t>(inputs_[gm::bias].bytes.data(), channel));
        const auto sum =
            step("accumulator", static_cast<std::int32_t>(std::clamp<std::int64_t>(total, INT32_MIN, INT32_MAX)));
        if (!problem_.dequantises()) return static_cast<std::uint32_t>(sum);

        // The library moves floats by adding zero, which turns -0 into +0.
        float scale = step("scale", inputs_[gm::x2_scale].as_float(arithmetic.first_experts_scale ? column : channel));
        if (problem_.scale_dtype() == DType::float32) scale += 0.0F;
        float value = step("their product, rounded to float32", static_cast<float>(sum) * scale);
        if (problem_.per_token || problem_.out_dtype == DType::float16) value += 0.0F;
        if (problem_.per_token && arithmetic.applies_token_scale) {
            const float token = step("perTokenScale", inputs_[gm::x1_scale].as_float(row));
            value = step("times that, rounded to float32",
                         arithmetic.scales_first ? static_cast<float>(sum) * (token * scale) : value * token);
        }
        const std::uint64_t bits = float_bits(problem_.out_dtype, value, arithmetic.overflow);
        step("output", value_of(problem_.out_dtype, bits));
        return bits;
    }

    void consider_arithmetic(BestExplanation& best, const OutputComparison& output) const {
        const auto consider = [&](bool possible, const GroupedArithmetic& arithmetic, const char* name,
                                  const char* text) {
            if (!possible) return;
            best.consider(name, text, [&](Elements index) {
                return index >= written() || output.agrees(index, bits_at(index, arithmetic));
            });
        };
        consider(problem_.has_bias, {.adds_bias = false}, "bias_dropped", "the dump lacks the bias");
        consider(problem_.per_token, {.applies_token_scale = false}, "token_scale_dropped",
                 "the dump was not multiplied by perTokenScale");
        consider(problem_.per_token, {.scales_first = true}, "other_token_order",
                 "the dump multiplies the two scales first, as a small QuantBatchMatmulV3 for each expert would");
        consider(problem_.dequantises(), {.first_experts_scale = true}, "first_scale_only",
                 "the dump uses the first expert's scales for every expert");
        consider(problem_.dequantises(), {.overflow = OverflowMode::saturate}, "saturation",
                 "the dump saturates, but this kernel overflows to infinity whatever the stream's mode");
    }

    /// `rows` of the other output are written.
    void consider_output(BestExplanation& best, const OutputComparison& output, const Tensor& other, Elements rows,
                         const char* name, const char* text) const {
        best.consider(name, text, [&](Elements index) {
            return index >= rows * problem_.n || output.agrees(index, other.bits(index));
        });
    }

    void consider_other_list_type(BestExplanation& best, const OutputComparison& output) const {
        if (best.is_complete() || problem_.list_type == ListType::pairs) return;
        const bool has_totals = problem_.list_type == ListType::totals;
        GroupedProblem misread = problem_;
        misread.list_type = has_totals ? ListType::sizes : ListType::totals;
        Elements rows = 0;
        try {
            rows = read_group_list(plan_.entries, misread).rows();
        } catch (const InputError&) {
            return;  // a device would have left its tensors
        }
        const Tensor other = output_if([&](Call& call, Tensors& /*tensors*/) {
            call.attributes.set(gm::group_list_type, static_cast<std::int64_t>(misread.list_type));
        });
        consider_output(best, output, other, rows, "other_list_type",
                        has_totals ? "the dump reads the list as sizes (groupListType 1), and not as running totals"
                                   : "the dump reads the list as running totals (groupListType 0), and not as sizes");
    }

    void consider_layouts(BestExplanation& best, const OutputComparison& output) const {
        if (best.is_complete() || problem_.x2_format == Format::nd) return;
        const Tensor other = output_if([](Call& /*call*/, Tensors& tensors) {
            Tensor plain = in_format(tensors[gm::x2], Format::nd);
            plain.format = Format::nz;
            tensors.set(gm::x2, plain);
        });
        consider_output(best, output, other, plan_.list.rows(), "nd_read_as_nz",
                        "the dump reads the plain ND weight as NZ: convert it, or call aclnnGroupedMatmulV5");
    }

    const GroupedPlan& plan_;
    const GroupedProblem& problem_;
    Tensors inputs_;
    ValueOptions options_;
    mutable Tensor sums_;  ///< without the bias; a dump that matches never needs them
};

}  // namespace

std::unique_ptr<Explainer> GroupedPlan::explainer(const Tensors& inputs, const ValueOptions& options) const {
    return std::make_unique<GroupedExplainer>(*this, inputs, options);
}

}  // namespace cubesim
