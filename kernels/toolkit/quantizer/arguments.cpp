#include "kernels/toolkit/quantizer/arguments.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "kernels/limits.hpp"
#include "kernels/toolkit/int4.hpp"
#include "model/chip/capabilities.hpp"

namespace cubesim::quantizer {

Values Activations::fields() const {
    const bool is_matrix = shape.size() >= 2;
    Values values;
    values.set(m, is_matrix ? rows_of(shape) : 1).set(k, columns());
    values.set(batch, is_matrix ? batch_of(shape) : Shape{}).set(x_dtype, dtype);
    return values;
}

std::string Activations::text() const {
    const Values values = fields();
    const Shape before = values.at(batch);
    return fmt::format("m {}, k {}{}{}, {}", values.at(m), columns(), before.empty() ? "" : ", batch ",
                       fmt::join(before, "x"), name_of(dtype));
}

Activations activations_of(const Values& values) {
    const Elements rows = values.at(m);
    const Shape shape = matrix_shape(values.find(batch).value_or(Shape{}), rows, values.at(k));
    if (std::ranges::count(shape, 0) > 0)
        throw InputError("x would have shape {}, which launches nothing: sizes must be positive", shape_text(shape));
    return {shape, values.find(x_dtype).value_or(DType::bfloat16)};
}

Activations activations_of(const Tensors& inputs) {
    if (!inputs.contains(x)) throw InputError("values need the tensor x");
    return {inputs[x].shape, inputs[x].dtype};
}

bool counts_same_rows(std::string_view field, const Values& stated, const Values& found) {
    const auto rows = [](const Values& sizes) {
        return approximate_count(sizes.find(batch).value_or(Shape{})) * static_cast<double>(sizes.at(m));
    };
    return (field == m.name || field == batch.name) && stated.find(m) && rows(stated) == rows(found);
}

Activations activations_of(const LaunchDescription& launch) {
    if (launch.inputs.empty() || launch.inputs.front().absent()) throw InputError("it has no shape for x");
    const ProfiledTensor& input = launch.inputs.front();
    if (!input.other_dtype.empty()) throw NotModelled("x is {}, which is not modelled", input.other_dtype);
    return {input.shape, input.dtype.value_or(DType::bfloat16)};
}

DType quantized_dtype_of(const LaunchDescription& launch) {
    const ProfiledTensor output = launch.outputs.empty() ? ProfiledTensor{} : launch.outputs.front();
    const DType dtype = output.dtype.value_or(DType::int8);
    if (!output.other_dtype.empty() || (dtype != DType::int8 && dtype != DType::int4)) {
        throw NotModelled("y is {}, and only int8 and int4 are modelled",
                          output.dtype ? name_of(dtype) : output.other_dtype);
    }
    return dtype;
}

TensorDescription quantized(const Activations& input, const Values& values) {
    const DType dtype = values.find(out_dtype).value_or(DType::int8);
    if (dtype != DType::int8 && dtype != DType::int4)
        throw InputError("--out-dtype is {}, but a quantizer writes int8 or int4", name_of(dtype));
    return {input.shape, dtype};
}

TensorDescription checked_int4(const TensorDescription& y, const Soc& soc, std::string_view rule) {
    require_valid(capabilities_of(soc).has_int4, rule, "y is {}, but {} has no int4", y.dtype_name(), soc.name);
    TensorDescription values = as_int4(y);
    require_valid(!values.shape.empty() && values.shape.back() % 2 == 0, rule,
                  "y is int4 of shape {}, but its last dimension must be even", shape_text(values.shape));
    return values;
}

Values with_sizes_of_x(Values values, const Tensors& inputs) {
    if (!inputs.contains(x)) return values;
    for (const auto& [name, value] : Activations{inputs[x].shape, inputs[x].dtype}.fields()) values.set(name, value);
    return values;
}

std::optional<TensorDescription> given_description(const Tensors& inputs, const TensorSlot& slot) {
    const Tensor& tensor = inputs[slot];
    if (tensor || tensor.shape.empty()) return description_of(tensor);
    return TensorDescription{tensor.shape, tensor.dtype};
}

void require_dtype(const TensorDescription& tensor, std::string_view name, std::vector<DType> dtypes, const Soc& soc,
                   std::string_view rule) {
    const bool lacks_bfloat16 = !capabilities_of(soc).has_bfloat16 && std::erase(dtypes, DType::bfloat16) > 0;
    if (std::ranges::count(dtypes, tensor.dtype) > 0) return;
    std::vector<std::string_view> names(dtypes.size());
    std::ranges::transform(dtypes, names.begin(), [](DType dtype) { return name_of(dtype); });
    require_valid(false, rule, "{} is {}, but must be {}{}", name, tensor.dtype_name(), fmt::join(names, " or "),
                  lacks_bfloat16 && tensor.dtype == DType::bfloat16 ? ": the 310P has no bfloat16" : "");
}

void require_shape(const TensorDescription& tensor, std::string_view name, const Shape& shape, const Shape& of_x,
                   std::string_view rule, Status status) {
    if (tensor.shape == shape) return;
    throw Refusal(status, rule,
                  fmt::format("{} has shape {}, but x of shape {} needs {}", name, shape_text(tensor.shape),
                              shape_text(of_x), shape_text(shape)));
}

void require_plain_tensors(const Call& call, std::span<const TensorSlot> slots) {
    for (const TensorSlot& slot : slots) {
        const std::optional<TensorDescription>& tensor = call.tensors[slot];
        if (!tensor) continue;
        require_countable(*tensor);
        require_modelled(tensor->format == Format::nd, "{} in NZ; convert it to ND", slot.api_name);
    }
}

}  // namespace cubesim::quantizer
