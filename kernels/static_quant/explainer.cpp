#include <cmath>

#include "kernels/static_quant/static_plan.hpp"
#include "kernels/toolkit/quantizer/formula.hpp"

namespace cubesim::static_quant {
namespace {

using quantizer::integer_bits;

/// Accepts a value that the device's vector divide may have given, and names the usual causes of other differences.
class ElementExplainer final : public Explainer {
public:
    ElementExplainer(Problem problem, const Tensors& inputs)
        : problem_(std::move(problem)), x_(inputs[x]), scale_(inputs[scale]), offset_(inputs[offset]) {}

    Leeway leeway(const std::vector<OutputComparison>& outputs) const override {
        if (!problem_.divides) return {};
        const OutputComparison& output = outputs.front();
        const Tensor accepted = quantizer::copy_of(output.ours);
        for (Elements index = 0; index < accepted.size(); ++index) {
            if (!output.differs(index)) continue;
            for (const float quotient : quantizer::neighbours_of(scaled_at(index))) {
                const std::uint64_t bits = integer_bits(std::rint(quotient + offset_at(index)), DType::int8);
                if (output.agrees(index, bits)) store_bits(DType::int8, accepted.bytes.data(), index, bits);
            }
        }
        return {{{out, accepted}},
                "they match with x / scale moved by one ULP, as the device's vector divide sometimes gives it"};
    }

    std::optional<Explanation> explain(const OutputComparison& output, Count mismatches) const override {
        BestExplanation best(output, mismatches);
        const auto suspect = [&](std::string_view name, std::string_view text, const auto& value) {
            best.consider(name, text, [&](Elements index) {
                return output.agrees(index, integer_bits(value(index), output.ours.dtype));
            });
        };
        if (problem_.divides) {
            suspect("multiplied", "the dump multiplies by the scale, as AscendQuantV2 does: leave out --div-mode",
                    [&](Elements i) { return std::rint(x_.as_float(i) * scale_at(i) + offset_at(i)); });
        } else {
            suspect("divided", "the dump divides by the scale, as npu_quantize does by default: give --div-mode",
                    [&](Elements i) { return std::rint(x_.as_float(i) / scale_at(i) + offset_at(i)); });
        }
        suspect("no_offset", "the dump was made without the offset",
                [&](Elements i) { return std::rint(scaled_at(i)); });
        suspect("offset_after_rounding", "the dump adds the offset after rounding, but the kernel adds it before",
                [&](Elements i) { return std::rint(std::rint(scaled_at(i)) + offset_at(i)); });
        suspect("ties_away", "the dump rounds ties away from zero, but the kernel rounds them to even",
                [&](Elements i) { return std::round(sum_at(i)); });
        suspect("rounding", "the dump is rounded down: give --round-mode floor",
                [&](Elements i) { return std::floor(sum_at(i)); });
        suspect("rounding", "the dump is rounded up: give --round-mode ceil",
                [&](Elements i) { return std::ceil(sum_at(i)); });
        suspect("rounding", "the dump is rounded towards zero: give --round-mode trunc",
                [&](Elements i) { return std::trunc(sum_at(i)); });
        return best.found();
    }

    std::vector<Intermediate> path(std::string_view /*slot*/, Elements index) const override {
        std::vector<Intermediate> steps{
            {"x", x_.as_float(index)},
            {problem_.divides ? "divided by the scale" : "times the scale", scaled_at(index)}};
        if (offset_) steps.push_back({"plus the offset", sum_at(index)});
        return steps;
    }

private:
    float scale_at(Elements index) const { return scale_.as_float(index % scale_.size()); }

    float offset_at(Elements index) const {
        if (!offset_) return 0;
        const std::uint64_t bits = offset_.bits(index % offset_.size());
        return static_cast<float>(problem_.unsigned_offset ? static_cast<double>(bits) : value_of(offset_.dtype, bits));
    }

    float scaled_at(Elements index) const {
        if (problem_.divides) return x_.as_float(index) / scale_at(index);
        return x_.as_float(index) * scale_at(index) * (problem_.multiplies_twice ? scale_at(index) : 1);
    }

    float sum_at(Elements index) const { return scaled_at(index) + offset_at(index); }

    Problem problem_;
    Tensor x_;
    Tensor scale_;
    Tensor offset_;
};

}  // namespace

std::unique_ptr<Explainer> StaticPlan::explainer(const Tensors& inputs, const ValueOptions& /*options*/) const {
    return std::make_unique<ElementExplainer>(problem_, inputs);
}

}  // namespace cubesim::static_quant
