// Calls a quantizer as the command line does, always under the hazard check.
#pragma once

#include <random>

#include "kernels/operator.hpp"
#include "model/check/hazard_check.hpp"

namespace cubesim::test {

constexpr DType bf16 = DType::bfloat16;
constexpr DType fp16 = DType::float16;
constexpr DType fp32 = DType::float32;

inline Platform chip(std::string_view name) { return {builtin_soc(name)}; }

/// Floats are rounded to the type, and integers cut.
inline Tensor tensor_of(const Shape& shape, DType dtype, const std::vector<float>& values) {
    Tensor tensor = Tensor::allocate(shape, dtype);
    for (Elements i = 0; i < tensor.size(); ++i) {
        const std::uint64_t bits =
            is_float(dtype) ? float_bits(dtype, values[i]) : static_cast<std::int64_t>(values[i]);
        store_bits(dtype, tensor.bytes.data(), i, bits);
    }
    return tensor;
}

inline std::vector<float> uniform_floats(std::mt19937_64& random, Elements count, float lowest, float highest) {
    std::vector<float> values(count);
    for (float& value : values) value = lowest + (highest - lowest) * static_cast<float>(random() % 65536) / 65536;
    return values;
}

inline std::vector<std::int8_t> int8_values(const Tensor& tensor) {
    const auto* first = reinterpret_cast<const std::int8_t*>(tensor.bytes.data());
    return {first, first + tensor.size()};
}

struct QuantizerRun {
    SharedPlan plan;
    Tensors tensors;  ///< the inputs and the outputs
};

inline QuantizerRun run_quantizer(const Operator& op, const Platform& platform, const Call& call, Tensors tensors,
                                  const ValueOptions& options = {}) {
    const SharedPlan plan = op.plan(platform, call, {});
    if (tensors["x"]) check_program(plan->soc, plan->program());
    for (const auto& [name, output] : plan->allocate_outputs()) tensors.set(name, output);
    plan->compute(tensors, options);
    return {plan, tensors};
}

inline QuantizerRun run_quantizer(const Operator& op, const Platform& platform, Tensors inputs,
                                  const Values& values = {}, const ValueOptions& options = {}) {
    const Call call = op.call_from_tensors(values, inputs);
    return run_quantizer(op, platform, call, inputs, options);
}

/// The message of the refusal, with its status first; empty if the call is accepted.
inline std::string refusal_of(const Operator& op, const Platform& platform, const Call& call) {
    try {
        op.plan(platform, call, {});
        return "";
    } catch (const InputError& refusal) {
        return refusal.what();
    }
}

}  // namespace cubesim::test
