// The calls that lay a weight out: to NZ and back, and permuted. They take no simulated time.
#include <algorithm>
#include <cstring>

#include "aclnnop/aclnn_npu_format_cast.h"
#include "aclnnop/aclnn_permute.h"
#include "aclnnop/aclnn_trans_matmul_weight.h"
#include "frontends/acl/executors.hpp"
#include "frontends/acl/settings.hpp"
#include "frontends/acl/tensor_argument.hpp"

namespace cubesim::acl {
namespace {

constexpr std::size_t most_permuted_axes = 8;

bool on_310p() { return settings().platform.soc.is_310p(); }

Executor nothing_to_do() {
    return {[](DeviceStream& /*stream*/) {}};
}

void require_matrix(const Shape& shape, const char* name, std::size_t most_dimensions = 6) {
    require_sane(shape, name);
    if (shape.size() < 2 || shape.size() > most_dimensions)
        throw InputError("{} has shape {}, but must have 2 to {} dimensions", name, shape_text(shape), most_dimensions);
}

Bytes weight_element_bytes(aclDataType dtype) {
    if (dtype != ACL_INT8 && dtype != ACL_FLOAT16 && (dtype != ACL_BF16 || on_310p()))
        throw InputError("a weight cannot be {} on this chip", data_type(dtype).name);
    return data_type(dtype).size;
}

MatrixShape matrices_of(const Descriptor& tensor) {
    const Shape& shape = tensor.shape;
    return {element_count({shape.begin(), shape.end() - 2}), shape.end()[-2], shape.back() * tensor.element_bytes()};
}

/// Through a copy, since the two may be the same memory.
Executor conversion(const TensorArgument& from, const TensorArgument& to, Format target) {
    return {[=, shape = matrices_of(from.view)](DeviceStream& /*stream*/) {
        const Bytes source_bytes = shape.bytes(target == Format::nz ? Format::nd : Format::nz);
        const std::span<std::byte> result(to.storage(shape.bytes(target)), shape.bytes(target));
        const std::byte* source = from.storage(source_bytes);
        const std::vector<std::byte> copy(source, source + source_bytes);
        (target == Format::nz ? nd_to_nz : nz_to_nd)(shape, copy, result);
    }};
}

aclnnStatus count_weight_elements(const char* function, const aclIntArray* handle, std::optional<aclDataType> dtype,
                                  uint64_t* result) {
    return operator_call(function, [&] {
        const Shape shape = *int_arrays().at(handle, "tensorShape");
        uint64_t& elements = required(result, "weightTensorSize", ACLNN_ERR_PARAM_NULLPTR);
        require_matrix(shape, "tensorShape", !dtype && on_310p() ? 2 : 6);
        if (dtype && element_count(shape) == 0)
            throw InputError("tensorShape is {}, but no size may be 0", shape_text(shape));
        elements = element_count(nz_storage_shape(shape, weight_element_bytes(dtype.value_or(ACL_FLOAT16))));
    });
}

Executor plan_weight_conversion(const aclTensor* handle) {
    const TensorArgument weight(handle, "weight");
    if (element_count(weight.view.shape) == 0) return nothing_to_do();
    if (weight.view.storage_format != ACL_FORMAT_ND)
        throw InputError("weight must be ND: has it been converted already?");
    require_matrix(weight.view.shape, "weight");
    weight.callers().storage_shape = nz_storage_shape(weight.view.shape, weight_element_bytes(weight.view.dtype));
    weight.callers().storage_format = ACL_FORMAT_FRACTAL_NZ;
    if (!weight.view.is_contiguous())
        warn(
            "aclnnTransMatmulWeight ignores the strides of its weight, and reads a plain matrix from the start of the "
            "buffer");
    weight.callers().awaits_conversion = true;
    return {[weight, convert = conversion(weight, weight, Format::nz).launch](DeviceStream& stream) {
        convert(stream);
        weight.callers().awaits_conversion = false;
    }};
}

void require_castable(const Descriptor& tensor, const char* name) {
    if (on_310p()) throw InputError("the 310P has no aclnnNpuFormatCast: use aclnnTransMatmulWeight");
    if (!tensor.is_contiguous()) throw InputError("{} must be contiguous", name);
    if (element_count(tensor.shape) == 0) throw Failure(ACLNN_ERR_RUNTIME_ERROR, "{} is empty", name);
    require_matrix(tensor.shape, name);
    weight_element_bytes(tensor.dtype);
}

Executor plan_format_cast(const aclTensor* src_handle, const aclTensor* dst_handle) {
    if (src_handle == nullptr || dst_handle == nullptr)
        throw Failure(ACLNN_ERR_INNER_NULLPTR, "srcTensor and dstTensor are both required");
    const TensorArgument src(src_handle, "srcTensor");
    const TensorArgument dst(dst_handle, "dstTensor");
    require_castable(src.view, "srcTensor");
    require_castable(dst.view, "dstTensor");
    if (src.view.dtype != dst.view.dtype || src.view.shape != dst.view.shape)
        throw InputError("srcTensor and dstTensor must have the same type and the same view");
    if (src.view.is_nz() == dst.view.is_nz())
        throw InputError("one of srcTensor and dstTensor must be ND and the other FRACTAL_NZ");
    return conversion(src, dst, dst.view.is_nz() ? Format::nz : Format::nd);
}

Executor plan_permutation(const aclTensor* self_handle, const aclIntArray* dims_handle, const aclTensor* out_handle) {
    TensorArgument self(self_handle, "self");
    const Shape dims = *int_arrays().at(dims_handle, "dims");
    const TensorArgument out(out_handle, "out");
    const Descriptor given = self.view;
    const auto rank = std::ssize(given.shape);
    if (given.dtype != out.view.dtype)
        throw InputError("self is {} and out {}, but they must be alike", data_type(given.dtype).name,
                         data_type(out.view.dtype).name);
    if (given.element_bytes() == 0 || (given.dtype == ACL_BF16 && on_310p()))
        throw InputError("self cannot be {} on this chip", data_type(given.dtype).name);
    if (given.shape.size() > most_permuted_axes || std::ssize(dims) != rank)
        throw InputError("self may have up to {} dimensions, and dims must name each once", most_permuted_axes);
    std::vector<bool> used(rank);
    for (std::size_t place = 0; place < dims.size(); ++place) {
        const Elements axis = dims[place] < 0 ? dims[place] + rank : dims[place];
        if (axis < 0 || axis >= rank || used[axis])
            throw InputError("dims {} is not a permutation of the axes of self", shape_text(dims));
        used[axis] = true;
        self.view.shape[place] = given.shape[axis];
        self.view.strides[place] = given.strides[axis];
    }
    if (out.view.shape != self.view.shape)
        throw InputError("out has shape {}, but must be {}", shape_text(out.view.shape), shape_text(self.view.shape));
    if (element_count(given.shape) == 0) return nothing_to_do();
    return {[=](DeviceStream& /*stream*/) {
        out.write([&](std::byte* elements) {
            ByteBuffer spare;
            std::memmove(elements, self.read(spare), element_count(given.shape) * given.element_bytes());
        });
    }};
}

}  // namespace
}  // namespace cubesim::acl

using namespace cubesim::acl;

aclnnStatus aclnnCalculateMatmulWeightSize(const aclIntArray* shape, uint64_t* elements) {
    return count_weight_elements(__func__, shape, std::nullopt, elements);
}

aclnnStatus aclnnCalculateMatmulWeightSizeV2(const aclIntArray* shape, aclDataType dtype, uint64_t* elements) {
    return count_weight_elements(__func__, shape, dtype, elements);
}

aclnnStatus aclnnTransMatmulWeightGetWorkspaceSize(aclTensor* weight, uint64_t* size, aclOpExecutor** executor) {
    return first_phase(__func__, size, executor, [&] { return plan_weight_conversion(weight); });
}

aclnnStatus aclnnPermuteGetWorkspaceSize(const aclTensor* self, const aclIntArray* dims, aclTensor* out, uint64_t* size,
                                         aclOpExecutor** executor) {
    return first_phase(__func__, size, executor, [&] { return plan_permutation(self, dims, out); });
}

aclnnStatus aclnnNpuFormatCastCalculateSizeAndFormat(const aclTensor* handle, int format, int additional_dtype,
                                                     int64_t** shape, uint64_t* rank, int* actual_format) {
    return operator_call(__func__, [&] {
        const Descriptor src = TensorArgument(handle, "srcTensor").view;
        require_castable(src, "srcTensor");
        if (format != (src.is_nz() ? ACL_FORMAT_ND : ACL_FORMAT_FRACTAL_NZ))
            throw Failure(ACLNN_ERR_RUNTIME_ERROR,
                          "dstFormat is {}, but a cast goes between ND (2) and FRACTAL_NZ (29)", format);
        if (additional_dtype != -1 && additional_dtype != src.dtype)
            throw cubesim::InputError(
                "additionalDtype must be -1 or the tensor's own type: cubesim does not model other blocks");
        required(actual_format, "actualFormat", ACLNN_ERR_PARAM_NULLPTR) = format;
        hand_out(src.is_nz() ? src.shape : cubesim::nz_storage_shape(src.shape, src.element_bytes()), shape, rank);
    });
}

aclnnStatus aclnnNpuFormatCastGetWorkspaceSize(const aclTensor* src, aclTensor* dst, uint64_t* size,
                                               aclOpExecutor** executor) {
    return first_phase(__func__, size, executor, [&] { return plan_format_cast(src, dst); });
}
