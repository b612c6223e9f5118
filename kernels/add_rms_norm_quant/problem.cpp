#include "kernels/add_rms_norm_quant/problem.hpp"

#include <fmt/format.h>

#include "kernels/limits.hpp"

namespace cubesim::add_rms_norm_quant {
namespace {

void check_norm_dtypes(const Call& call, const Soc& soc) {
    const auto require = [&](std::initializer_list<TensorSlot> slots, const std::vector<DType>& dtypes) {
        for (const TensorSlot& slot : slots) {
            if (const auto& tensor = call.tensors[slot])
                quantizer::require_dtype(*tensor, slot.api_name, dtypes, soc, "rule N2");
        }
    };
    require({x}, {DType::float16, DType::bfloat16});
    require({residual, gamma, beta, out_sum}, {*call.tensors[x]->dtype});
    require({scale, second_scale}, {DType::float32, DType::float16, DType::bfloat16});
    require({offset, second_offset}, {DType::int8, DType::int32, DType::bfloat16});
    require({out, second_out}, {DType::int8});
}

void check_norm_shapes(const Call& call, const quantizer::Activations& input) {
    require_valid(!input.shape.empty() && input.shape.size() <= quantizer::max_dimensions, "rule N3",
                  "x1 has shape {}, but must have 1 to {} dimensions", shape_text(input.shape),
                  quantizer::max_dimensions);
    for (const TensorSlot& slot : {residual, out, second_out, out_sum})
        quantizer::require_shape(*call.tensors[slot], slot.api_name, input.shape, input.shape, "rule N3");
    for (const TensorSlot& slot : {gamma, beta, scale, offset}) {
        const std::optional<TensorDescription>& tensor = call.tensors[slot];
        if (!tensor) continue;
        require_valid(!tensor->shape.empty() && tensor->shape.back() == input.columns(), "rule N3",
                      "{} has shape {}, but must end in x1's last dimension, {}", slot.api_name,
                      shape_text(tensor->shape), input.columns());
        require_modelled(tensor->elements() == input.columns(), "a norm over several dimensions; {} has shape {}",
                         slot.api_name, shape_text(tensor->shape));
    }
}

}  // namespace

Problem validate(const Call& call, const Soc& soc) {
    for (const TensorSlot& slot : {x, residual, gamma, scale, out, second_out, out_sum}) call.required(slot, "rule N1");
    if (call.tensors[out_norm]) throw Refusal(Status::null_pointer, "rule N1", "rmsNormOut must be null");
    quantizer::require_plain_tensors(call, add_rms_norm_quant_operator().slots());
    check_norm_dtypes(call, soc);
    const Problem problem{{call.tensors[x]->shape, *call.tensors[x]->dtype},
                          call.tensors[beta].has_value(),
                          call.attributes.find(epsilon).value_or(default_epsilon)};
    check_norm_shapes(call, problem.x);
    if (!(problem.epsilon >= 0))
        throw Refusal(Status::refused_late, "rule N4",
                      fmt::format("epsilon is {}, but must be 0 or more", problem.epsilon));

    require_modelled(!soc.is_310p(), "AddRmsNormQuant on the 310P");
    require_modelled(call.tensors[offset].has_value(), "AddRmsNormQuant without zero points");
    for (const TensorSlot& slot : {x, scale, offset}) {
        require_modelled(call.tensors[slot]->dtype == DType::bfloat16, "{} as {}; use bfloat16 for every input",
                         slot.api_name, call.tensors[slot]->dtype_name());
    }
    require_modelled(!call.tensors[second_scale] && !call.tensors[second_offset], "a second output, with scales2");
    require_modelled(call.attributes.find(div_mode).value_or(true), "div_mode=False");
    require_modelled(call.attributes.find(axis).value_or(-1) == -1, "an axis other than -1");
    return problem;
}

}  // namespace cubesim::add_rms_norm_quant
