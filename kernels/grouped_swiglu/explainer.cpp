// What a dump of the fused kernel may hold, and the usual reasons why it holds something else.
#include <memory>

#include "kernels/grouped_matmul/grouped_plan.hpp"
#include "kernels/grouped_matmul/int4_formula.hpp"
#include "kernels/grouped_swiglu/swiglu_plan.hpp"
#include "kernels/toolkit/quantizer/swiglu_explainer.hpp"
#include "kernels/weight_layout/operators.hpp"

namespace cubesim::grouped_swiglu {
namespace {

namespace gm = grouped_matmul;
using quantizer::SwigluFormula;

/// The defaults are what the device does.
struct Dequantization {
    bool applies_token_scale = true;
    bool first_experts_scale = false;
    bool reads_nd_as_nz = false;
};

/// The dequantized product, from the sums of a plain grouped matmul. A dump that matches never needs them.
class Int8Product {
public:
    Int8Product(const SwigluPlan& plan, Tensors inputs, const ValueOptions& options)
        : plan_(plan), inputs_(std::move(inputs)), options_(options) {}

    float value(Elements row, Elements column, const Dequantization& how) {
        const Elements n = plan_.problem.n;
        Tensor& sums = how.reads_nd_as_nz ? misread_sums_ : sums_;
        if (!sums) sums = multiply(how.reads_nd_as_nz);
        auto value = static_cast<float>(load<std::int32_t>(sums.bytes.data(), row * n + column));
        if (how.applies_token_scale) value *= token_scale_.as_float(row);
        return value * scale_.as_float((how.first_experts_scale ? 0 : plan_.list.expert_of(row)) * n + column);
    }

private:
    Tensor multiply(bool reads_nd_as_nz) const {
        Tensors tensors = inputs_;
        if (inputs_.contains(gm::plain_x2)) tensors.set(x2, inputs_[gm::plain_x2]);
        if (reads_nd_as_nz) {
            Tensor plain = in_format(tensors[x2], Format::nd);
            plain.format = Format::nz;
            tensors.set(x2, plain);
        }
        Values fields = plan_.fields();
        fields.set(gm::out_dtype, DType::int32).set(tensor_lists, false);
        const GroupedPlan product(Platform{plan_.soc}, grouped_matmul_operator().call_from_fields(fields));
        tensors.set(gm::out, product.allocate_outputs()[gm::out]);
        product.compute(tensors, options_);
        return tensors[gm::out];
    }

    const SwigluPlan& plan_;
    Tensors inputs_;
    ValueOptions options_;
    Tensor scale_ = inputs_[x2_scale];
    Tensor token_scale_ = inputs_[x1_scale];
    Tensor sums_;
    Tensor misread_sums_;
};

void describe_int8_product(SwigluFormula& formula, const std::shared_ptr<Int8Product>& product) {
    const auto value_if = [product](const Dequantization& how) {
        return [product, how](Elements row, Elements column) { return product->value(row, column, how); };
    };
    formula.value = value_if({});
    formula.suspects = {
        {"token_scale_dropped", "the dump was not multiplied by xScale", value_if({.applies_token_scale = false})},
        {"first_scale_only", "the dump uses the first expert's scales for every expert",
         value_if({.first_experts_scale = true})},
        {"nd_read_as_nz", "the dump reads the plain ND weight as NZ: convert it", value_if({.reads_nd_as_nz = true})}};
}

void describe_int4_product(SwigluFormula& formula, const std::shared_ptr<AssistedProduct>& product) {
    const auto value_if = [product](const AssistedArithmetic& how) {
        return [product, how](Elements row, Elements column) { return product->value(row, column, how); };
    };
    formula.value = value_if({});
    for (const auto& [how, name, text] : assisted_suspects) formula.suspects.push_back({name, text, value_if(how)});
    if (product->has_right_assist()) return;
    formula.suspects.push_back(
        {"assist_wrong",
         "the dump has the assist bias 8 x scale x the sum of the weight's column, and the given one is not that",
         value_if({.assist = AssistedArithmetic::Assist::of_weight})});
}

}  // namespace

std::unique_ptr<Explainer> SwigluPlan::explainer(const Tensors& inputs, const ValueOptions& options) const {
    SwigluFormula formula{.rows = list.rows(),
                          .width = problem.n / 2,
                          .ending = SwigluFormula::Ending::through_float16,
                          .limit = static_cast<float>(limit)};
    if (problem.has_int4_weight()) {
        describe_int4_product(formula, std::make_shared<AssistedProduct>(problem, list, inputs));
    } else {
        describe_int8_product(formula, std::make_shared<Int8Product>(*this, inputs, options));
    }
    return quantizer::swiglu_explainer(std::move(formula));
}

}  // namespace cubesim::grouped_swiglu
