// The calls that pack scales into words.
#include <cstdlib>

#include "aclnnop/aclnn_trans_quant_param.h"
#include "aclnnop/aclnn_trans_quant_param_v2.h"
#include "aclnnop/aclnn_trans_quant_param_v3.h"
#include "base/tensor.hpp"
#include "frontends/acl/executors.hpp"
#include "frontends/acl/tensor_argument.hpp"
#include "model/numbers/scale_word.hpp"

namespace cubesim::acl {
namespace {

constexpr std::uint64_t most_host_scales = 1 << 28;

/// Returns its length.
Elements require_float_vector(const Descriptor& tensor, const char* name) {
    if (tensor.dtype != ACL_FLOAT) throw InputError("{} is {}: cast it to float32", name, data_type(tensor.dtype).name);
    if (tensor.is_nz()) throw InputError("{} is NZ, but must be ND", name);
    const Shape& shape = tensor.shape;
    if ((shape.size() != 1 && (shape.size() != 2 || shape.front() != 1)) || shape.back() == 0)
        throw InputError("{} has shape {}, but must be (n) or (1, n)", name, shape_text(shape));
    return shape.back();
}

std::vector<float> floats_in(const TensorArgument& tensor) {
    ByteBuffer spare;
    std::byte* elements = tensor.read(spare);
    return Tensor{
        {}, DType::float32, {elements, elements == nullptr ? 0 : element_count(tensor.view.shape) * sizeof(float)}}
        .floats();
}

Executor plan_packing(const aclTensor* scale_handle, const aclTensor* offset_handle, std::int64_t round_mode,
                      const aclTensor* out_handle) {
    const TensorArgument scale(scale_handle, "scale");
    const TensorArgument offset(offset_handle, "offset", true);
    const TensorArgument out(out_handle, "out");
    const Elements scales = require_float_vector(scale.view, "scale");
    const Elements offsets =
        offset && element_count(offset.view.shape) > 0 ? require_float_vector(offset.view, "offset") : 1;
    if (scales != offsets && scales != 1 && offsets != 1)
        throw InputError("scale has {} elements and offset {}: give equally many, or one of either", scales, offsets);
    if ((out.view.dtype != ACL_UINT64 && out.view.dtype != ACL_INT64) || out.view.is_nz())
        throw InputError("out must be ND, and uint64 or int64");
    if (element_count(out.view.shape) < std::max(scales, offsets))
        throw InputError("out has shape {}, but needs room for {} words", shape_text(out.view.shape),
                         std::max(scales, offsets));
    if (round_mode != 0 && round_mode != 1)
        throw InputError("roundMode must be 0 (truncate) or 1 (nearest), not {}", round_mode);
    out.callers().dtype = ACL_UINT64;
    return {[=](DeviceStream& /*stream*/) {
        out.write([&](std::byte* elements) {
            std::vector<std::uint64_t> words =
                pack_scales(round_mode == 0 ? Packer::truncate : Packer::nearest, floats_in(scale), floats_in(offset));
            words.resize(element_count(out.view.shape));
            std::ranges::copy(std::as_bytes(std::span(words)), elements);
        });
    }};
}

}  // namespace
}  // namespace cubesim::acl

using namespace cubesim::acl;

aclnnStatus aclnnTransQuantParam(const float* scales, uint64_t scale_count, const float* offsets, uint64_t offset_count,
                                 uint64_t** result, uint64_t* result_count) {
    return operator_call(__func__, [&] {
        if (scales == nullptr || scale_count == 0 || scale_count > most_host_scales)
            throw cubesim::InputError("scaleArray must have from 1 to {} scales", most_host_scales);
        if ((offsets == nullptr) != (offset_count == 0) || offset_count > most_host_scales)
            throw cubesim::InputError("offsetArray and offsetSize disagree: pass null with 0");
        uint64_t*& array = required(result, "quantParam", ACLNN_ERR_PARAM_NULLPTR);
        const std::vector<std::uint64_t> words =
            cubesim::pack_scales(cubesim::Packer::host, {scales, scale_count}, {offsets, offset_count});
        required(result_count, "quantParamSize", ACLNN_ERR_PARAM_NULLPTR) = words.size();
        array = static_cast<uint64_t*>(std::malloc(words.size() * sizeof(uint64_t)));
        if (array == nullptr) throw std::bad_alloc();
        std::ranges::copy(words, array);
    });
}

aclnnStatus aclnnTransQuantParamV2GetWorkspaceSize(const aclTensor* scale, const aclTensor* offset,
                                                   const aclTensor* out, uint64_t* size, aclOpExecutor** executor) {
    return first_phase(__func__, size, executor, [&] { return plan_packing(scale, offset, 0, out); });
}

aclnnStatus aclnnTransQuantParamV3GetWorkspaceSize(const aclTensor* scale, const aclTensor* offset, int64_t round_mode,
                                                   const aclTensor* out, uint64_t* size, aclOpExecutor** executor) {
    return first_phase(__func__, size, executor, [&] { return plan_packing(scale, offset, round_mode, out); });
}
