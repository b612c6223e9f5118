#include "kernels/dynamic_quant/problem.hpp"

#include <fmt/format.h>

#include "kernels/limits.hpp"

namespace cubesim::dynamic_quant {

Problem validate(const Call& call, const Soc& soc) {
    using namespace quantizer;
    const TensorDescription& input = call.required(x, "rule D1");
    TensorDescription values = call.required(out, "rule D1");
    const TensorDescription& scales = call.required(out_scale, "rule D1");
    const std::optional<TensorDescription>& factors = call.tensors[smooth];
    require_plain_tensors(call, dynamic_quant_operator().slots());
    require_modelled(!call.tensors[group_index], "groupIndex");
    require_modelled(!call.tensors[out_offset], "asymmetric quantization, with an offset");

    require_dtype(input, "x", {DType::float16, DType::bfloat16}, soc, "rule D2");
    if (factors) require_dtype(*factors, "smoothScales", {*input.dtype}, soc, "rule D2");
    if (values.holds_int4()) values = checked_int4(values, soc, "rule D2");
    require_dtype(values, "y", {DType::int8, DType::int4}, soc, "rule D2");
    require_dtype(scales, "scale", {DType::float32}, soc, "rule D2");

    Problem problem{
        {input.shape, *input.dtype}, factors.has_value(), call.attributes.is_on(scale_is_padded), *values.dtype};
    const Elements columns = problem.x.columns();
    require_valid(input.shape.size() >= 2 && input.shape.size() <= max_dimensions, "rule D3",
                  "x has shape {}, but must have 2 to {} dimensions", shape_text(input.shape), max_dimensions);
    if (factors) require_shape(*factors, "smoothScales", {columns}, input.shape, "rule D3");
    require_shape(values, "y", input.shape, input.shape, "rule D3");
    require_shape(scales, "scale", problem.x.leading(), input.shape, "rule D3");

    if (soc.is_310p() && columns % data_block_bytes != 0 && input.elements() > 0) {
        throw Refusal(Status::refused_late, "rule D4",
                      fmt::format("x has rows of {}, but the 310P needs a multiple of {}: pad them with zeros to {}",
                                  columns, data_block_bytes, round_up(columns, data_block_bytes)));
    }
    return problem;
}

}  // namespace cubesim::dynamic_quant
