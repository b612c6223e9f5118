#include "kernels/quant_matmul/explain/formula.hpp"

#include <cmath>

#include "kernels/quant_matmul/choose_tiling.hpp"
#include "model/numbers/scale_word.hpp"

namespace cubesim {
namespace {

template <class Number>
Number step(std::vector<Intermediate>* steps, const char* what, Number value) {
    if (steps != nullptr) steps->push_back({what, static_cast<double>(value)});
    return value;
}

/// Towards zero, with the last bit set if anything was lost: rounding that to 16 bits is as good as rounding once.
float rounded_to_odd(long double value) {
    const auto nearest = static_cast<float>(value);
    if (nearest == value || std::isnan(value)) return nearest;
    const std::uint32_t rounded_up = std::abs(nearest) > std::abs(value) ? 1 : 0;
    return std::bit_cast<float>((std::bit_cast<std::uint32_t>(nearest) - rounded_up) | 1U);
}

}  // namespace

Formula::Formula(const MatmulPlan& plan, const Tensors& inputs, Tensor sums, OverflowMode overflow,
                 const Arithmetic& arithmetic)
    : plan_(plan),
      problem_(plan.problem),
      x2_scale_(inputs[quant_matmul::x2_scale]),
      unpacked_scale_(inputs[quant_matmul::unpacked_scale]),
      x1_scale_(inputs[quant_matmul::x1_scale]),
      x2_offset_(inputs[quant_matmul::x2_offset]),
      bias_(inputs[quant_matmul::bias]),
      sums_(std::move(sums)),
      overflow_(overflow),
      arithmetic_(arithmetic) {}

std::int64_t Formula::accumulator(Elements index) const {
    const std::int64_t bias = problem_.int32_bias() ? load<std::int32_t>(bias_.bytes.data(), bias_index(index)) : 0;
    return load<std::int32_t>(sums_.bytes.data(), index) + arithmetic_.bias_times * bias;
}

/// All the bits of the scale that we were given.
float Formula::scale(Elements index) const {
    if (!arithmetic_.applies_scale) return 1;
    if (unpacked_scale_) return unpacked_scale_.as_float(channel(index) % unpacked_scale_.size());
    if (is_float(problem_.x2_scale_dtype)) return x2_scale_.as_float(channel(index));
    return ScaleWord{x2_scale_.bits(channel(index))}.whole_scale();
}

float Formula::token_scale(Elements index) const {
    return problem_.per_token && arithmetic_.applies_token_scale ? x1_scale_.as_float(index / problem_.n % problem_.m)
                                                                 : 1;
}

float Formula::float_bias(Elements index) const {
    return problem_.float_bias() ? arithmetic_.bias_times * bias_.as_float(bias_index(index)) : 0;
}

float Formula::documented_offset(Elements index) const {
    const float packed =
        holds_scale_words(problem_.x2_scale_dtype) ? ScaleWord{x2_scale_.bits(channel(index))}.offset() : 0;
    return packed + (x2_offset_ ? x2_offset_.as_float(index % problem_.n % x2_offset_.size()) : 0);
}

long double Formula::exact(Elements index) const {
    const auto sum = static_cast<long double>(accumulator(index));
    if (problem_.out_dtype == DType::int32) return sum;
    return sum * scale(index) * token_scale(index) + float_bias(index) + documented_offset(index);
}

std::uint64_t Formula::rounded_once(long double value) const {
    if (is_float(problem_.out_dtype)) return float_bits(problem_.out_dtype, rounded_to_odd(value));
    if (problem_.out_dtype == DType::int32)
        return static_cast<std::uint32_t>(
            static_cast<std::int32_t>(std::clamp<long double>(value, INT32_MIN, INT32_MAX)));
    return static_cast<std::uint8_t>(
        std::isnan(value) ? 0 : std::lrint(std::clamp<long double>(value, INT8_MIN, INT8_MAX)));
}

std::uint64_t Formula::through_scale_word(std::int32_t sum, Elements index, std::vector<Intermediate>* steps) const {
    ScaleWord word{x2_scale_.bits(channel(index))};
    const bool scalar_310p = plan_.soc.is_310p() && !problem_.per_channel;
    if (scalar_310p) word = word.as_310p_scalar();
    if (plan_.soc.is_310p()) sum = keep_significant_bits(sum, static_cast<int>(plan_.soc.sum_significant_bits));
    if (!arithmetic_.applies_packed_offset || arithmetic_.adds_documented_offset) word = word.without_offset();
    if (steps != nullptr)
        steps->push_back({fmt::format("scale word {:#018x}, before its cut to 19 bits", word.bits), scale(index)});
    step(steps, "multiplier", word.multiplier());
    const float operand =
        step(steps, word.pre_shift() != 0 ? "accumulator, shifted" : "accumulator as float32", word.shifted(sum));
    const bool uses_word = arithmetic_.truncates_scale && arithmetic_.applies_scale;
    float product =
        step(steps, "product, rounded to float32", operand * (uses_word ? word.multiplier() : scale(index)));
    if (scalar_310p && word.relu()) product = step(steps, "after ReLU", std::max(0.0F, product));
    if (arithmetic_.adds_documented_offset) product += documented_offset(index);
    if (problem_.out_dtype == DType::float16)
        return arithmetic_.other_overflow ? Float16::round(product, OverflowMode::inf_nan)
                                          : ScaleWord::to_float16(product);
    step(steps, "offset, added after rounding", word.offset());
    return arithmetic_.other_overflow
               ? static_cast<std::uint8_t>(std::llrint(std::fmod(product, 256.0F)) + word.offset())
               : word.to_int8(product);
}

std::uint64_t Formula::through_floats(std::int32_t sum, Elements index, std::vector<Intermediate>* steps) const {
    const bool on_310p = plan_.soc.is_310p();
    const bool scales_first = (plan_.choice.tiling.variant().scale_order == ScaleOrder::scales_first) !=
                              (arithmetic_.other_token_order && problem_.per_token);
    float value = step(steps, "accumulator as float32", static_cast<float>(sum));
    float channel_scale = step(steps, "x2Scale", scale(index));
    if (problem_.per_token) step(steps, "x1Scale", token_scale(index));
    if (scales_first) {
        value =
            step(steps, "times that, rounded to float32",
                 value * step(steps, "x1Scale times x2Scale, rounded to float32", token_scale(index) * channel_scale));
    } else {
        // The library moves floats by adding zero, which turns -0 into +0.
        if (!on_310p && (problem_.x2_scale_dtype == DType::float32 || !problem_.per_channel)) channel_scale += 0.0F;
        value = step(steps, "times x2Scale, rounded to float32", value * channel_scale);
        if (!on_310p && (problem_.per_token || problem_.float_bias())) value += 0.0F;
        if (problem_.per_token) value = step(steps, "times x1Scale, rounded to float32", value * token_scale(index));
    }
    if (problem_.float_bias()) value = step(steps, "plus the bias, rounded to float32", value + float_bias(index));
    const bool saturates = (on_310p || overflow_ == OverflowMode::saturate) != arithmetic_.other_overflow;
    return float_bits(problem_.out_dtype, value, saturates ? OverflowMode::saturate : OverflowMode::inf_nan);
}

std::uint64_t Formula::bits(Elements index, std::vector<Intermediate>* steps) const {
    if (arithmetic_.exact) return rounded_once(exact(index));
    if (problem_.int32_bias()) step(steps, "sum of products", load<std::int32_t>(sums_.bytes.data(), index));
    const std::int64_t total = accumulator(index);
    const bool wraps = arithmetic_.other_overflow && problem_.out_dtype == DType::int32;
    const auto sum =
        step(steps, problem_.int32_bias() ? "accumulator, with the bias" : "accumulator",
             static_cast<std::int32_t>(wraps ? total : std::clamp<std::int64_t>(total, INT32_MIN, INT32_MAX)));
    if (problem_.out_dtype == DType::int32) return static_cast<std::uint32_t>(sum);
    const std::uint64_t result = holds_scale_words(problem_.x2_scale_dtype) ? through_scale_word(sum, index, steps)
                                                                            : through_floats(sum, index, steps);
    if (steps != nullptr)
        steps->push_back(
            {fmt::format("output, rounded to {}", name_of(problem_.out_dtype)), value_of(problem_.out_dtype, result)});
    return result;
}

Tensor raw_sums(const Problem& given, const Tensor& x1, const Tensor& x2, bool transpose_x2,
                const ValueOptions& options) {
    const Problem problem{.m = given.m,
                          .k = given.k,
                          .n = given.n,
                          .x1_batch = given.x1_batch,
                          .x2_batch = given.x2_batch,
                          .transpose_x1 = given.transpose_x1,
                          .transpose_x2 = transpose_x2,
                          .x2_format = x2.format,
                          .x2_scale_dtype = DType::float32,
                          .per_channel = false,
                          .out_dtype = DType::int32};
    MatmulPlan product(builtin_soc(default_soc_name), problem);
    product.choice = choose_tiling(product.launched(), {});
    const Tensor unused_scale = Tensor::allocate({1}, DType::float32);
    store(unused_scale.bytes.data(), 0, 1.0F);
    Tensors tensors = product.allocate_outputs();
    tensors.set(quant_matmul::x1, x1);
    tensors.set(quant_matmul::x2, x2);
    tensors.set(quant_matmul::x2_scale, unused_scale);
    product.compute(tensors, options);
    return tensors[quant_matmul::out];
}

}  // namespace cubesim
