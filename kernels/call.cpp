#include "kernels/call.hpp"

#include <algorithm>
#include <tuple>

namespace cubesim {
namespace {

/// Well above any real tensor, and low enough for its bytes to be counted in 64 bits.
constexpr double max_tensor_elements = 1e13;

Shape blocks_of_matrix(const Shape& matrix, Elements per_block) {
    Shape storage = batch_of(matrix);
    storage.insert(storage.end(), {ceil_div(columns_of(matrix), per_block), ceil_div(rows_of(matrix), fractal_rows),
                                   fractal_rows, per_block});
    return storage;
}

}  // namespace

std::string_view name_of(Status status) {
    switch (status) {
        case Status::null_pointer: return "ACLNN_ERR_PARAM_NULLPTR";
        case Status::invalid_parameter: return "ACLNN_ERR_PARAM_INVALID";
        case Status::runtime_error: return "ACLNN_ERR_RUNTIME_ERROR";
        default: return "ACLNN_ERR_INNER_NULLPTR";
    }
}

Shape nz_storage_shape(const Shape& matrix, Bytes element_bytes) {
    return blocks_of_matrix(matrix, data_block_bytes / element_bytes);
}

Shape nz_storage_shape(const Shape& matrix, DType dtype) { return blocks_of_matrix(matrix, fractal_depth(dtype)); }

bool is_transposed_view(const TensorDescription& tensor, bool check_batch_strides) {
    const Shape& shape = tensor.shape;
    const Shape& strides = tensor.strides;
    if (shape.size() < 2 || strides.size() != shape.size()) return false;
    Elements dense = rows_of(shape) * columns_of(shape);
    if (rows_of(strides) != 1 || columns_of(strides) != rows_of(shape) || dense == 1) return false;
    for (auto axis = std::ssize(shape) - 3; check_batch_strides && axis >= 0; dense *= shape[axis--]) {
        if (strides[axis] != dense) return false;
    }
    return true;
}

bool TensorDescription::is_contiguous() const {
    Elements dense = 1;
    for (auto axis = std::ssize(strides) - 1; axis >= 0; dense *= shape[axis--]) {
        if (shape[axis] != 1 && strides[axis] != dense) return false;
    }
    return true;
}

std::optional<TensorDescription> description_of(const Tensor& tensor) {
    if (!tensor) return std::nullopt;
    const Shape shape = tensor.shape.empty() ? Shape{1} : tensor.shape;
    const Shape storage = tensor.format == Format::nz ? nz_storage_shape(shape, tensor.dtype) : shape;
    return TensorDescription{shape, tensor.dtype, tensor.format, {}, storage};
}

const TensorDescription& Call::required(const TensorSlot& slot, std::string_view rule) const {
    const std::optional<TensorDescription>& tensor = tensors[slot];
    if (!tensor) throw Refusal(Status::null_pointer, rule, fmt::format("{} is required, but is null", slot.api_name));
    return *tensor;
}

TensorDescription stack_of(std::span<const TensorDescription> members, std::string_view name) {
    const auto text_of = [](const TensorDescription& tensor) {
        return fmt::format("{} {}{}{}", tensor.dtype_name(), shape_text(tensor.shape),
                           tensor.format == Format::nz ? " in NZ" : "",
                           is_transposed_view(tensor) ? ", transposed" : "");
    };
    const auto traits_of = [](const TensorDescription& tensor) {
        return std::tuple(tensor.dtype_name(), tensor.shape, tensor.format, is_transposed_view(tensor));
    };
    TensorDescription stack = members.front();
    for (const TensorDescription& member : members) {
        if (traits_of(member) == traits_of(stack)) continue;
        throw Refusal(Status::invalid_parameter, "its list",
                      fmt::format("{0}[{1}] is {2}, but {0}[0] is {3}: the tensors of a list must be alike", name,
                                  &member - members.data(), text_of(member), text_of(stack)));
    }
    require_countable(stack);
    if (!stack.strides.empty()) stack.strides.insert(stack.strides.begin(), stack.elements());
    if (!stack.storage_shape.empty()) stack.storage_shape.insert(stack.storage_shape.begin(), std::ssize(members));
    stack.shape.insert(stack.shape.begin(), std::ssize(members));
    return stack;
}

void require_countable(const TensorDescription& tensor) {
    require_valid(
        std::max(approximate_count(tensor.shape), approximate_count(tensor.storage_shape)) <= max_tensor_elements,
        "cubesim's limit", "a tensor has shape {}: sizes must be positive, and make at most {:g} elements",
        shape_text(tensor.shape), max_tensor_elements);
}

}  // namespace cubesim
