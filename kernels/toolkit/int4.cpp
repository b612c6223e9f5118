#include "kernels/toolkit/int4.hpp"

#include <algorithm>

#include "kernels/weight_layout/operators.hpp"
#include "model/numbers/int4.hpp"

namespace cubesim {
namespace {

constexpr Elements int4_per_int32 = 8;

std::size_t packed_axis(const TensorDescription& tensor) {
    return tensor.shape.size() - (is_transposed_view(tensor, false) ? 2 : 1);
}

}  // namespace

TensorDescription as_int4(const TensorDescription& tensor) {
    TensorDescription values{tensor.shape, DType::int4, tensor.format, tensor.strides, tensor.storage_shape};
    if (tensor.is_int4() || tensor.shape.empty()) return values;
    require_countable(tensor);
    const std::size_t axis = packed_axis(tensor);
    values.shape[axis] *= int4_per_int32;
    for (std::size_t other = 0; other < values.strides.size(); ++other)
        values.strides[other] *= other == axis ? 1 : int4_per_int32;
    // PyTorch's view of blocked int8 as int32 keeps the blocks of 32 that it had.
    if (!values.storage_shape.empty()) {
        Elements& last = values.storage_shape.back();
        last = tensor.format == Format::nz && last == int8_depth ? fractal_depth(DType::int4) : last * int4_per_int32;
    }
    return values;
}

TensorDescription as_packed_bytes(const TensorDescription& tensor, std::string_view name) {
    TensorDescription bytes{tensor.shape, DType::int8, tensor.format, tensor.strides, tensor.storage_shape};
    const std::size_t axis = packed_axis(tensor);
    bool is_whole = tensor.shape[axis] % 2 == 0 && (tensor.strides.empty() || tensor.strides[axis] == 1);
    bytes.shape[axis] /= 2;
    for (std::size_t other = 0; other < bytes.strides.size(); ++other) {
        if (other == axis) continue;
        is_whole &= bytes.strides[other] % 2 == 0 || bytes.shape[other] == 1;
        bytes.strides[other] /= 2;
    }
    if (!is_whole)
        throw InputError("{} is int4 of shape {} with strides {}, so its rows are not whole bytes", name,
                         shape_text(tensor.shape), shape_text(tensor.strides));
    return bytes;
}

Tensor as_int4(const Tensor& tensor, std::string_view name) {
    if (tensor.dtype == DType::int4) return tensor;
    if (tensor.dtype == DType::int32 && !tensor.shape.empty()) {
        Tensor values = tensor;
        values.dtype = DType::int4;
        values.shape.back() *= int4_per_int32;
        return values;
    }
    if (tensor.dtype != DType::int8 || tensor.format != Format::nd || tensor.shape.empty() ||
        tensor.shape.back() % 2 != 0) {
        throw InputError(
            "{} is {} {}, but int4 comes as int32 with eight values in each, or as plain int8 with one "
            "in each and an even last dimension",
            name, name_of(tensor.dtype), shape_text(tensor.shape));
    }
    const auto is_outside = [](std::byte value) { return static_cast<std::uint8_t>(static_cast<int>(value) + 8) > 15; };
    if (const auto outside = std::ranges::find_if(tensor.bytes, is_outside); outside != tensor.bytes.end()) {
        throw InputError(
            "element {} of {} is {}, but int4 goes from -8 to 7: if its bytes are packed already, give "
            "them as int32",
            outside - tensor.bytes.begin(), name, static_cast<std::int8_t>(*outside));
    }
    Tensor packed = Tensor::allocate(tensor.shape, DType::int4);
    pack_int4(tensor.bytes, packed.bytes);
    return packed;
}

Tensor without_int4(const Tensor& tensor) {
    if (tensor.dtype != DType::int4) return tensor;
    if (tensor.shape.back() % int4_per_int32 != 0) return unpacked(tensor);
    Tensor words = tensor;
    words.dtype = DType::int32;
    words.shape.back() /= int4_per_int32;
    return words;
}

Tensor unpacked(const Tensor& int4) {
    Tensor values = Tensor::allocate(int4.shape, DType::int8);
    unpack_int4(in_format(int4, Format::nd).bytes.first(values.bytes.size() / 2), values.bytes);
    return values;
}

}  // namespace cubesim
