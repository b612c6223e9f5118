#include "aclnnop/aclnn_ascend_quant.h"
#include "aclnnop/aclnn_ascend_quant_v3.h"
#include "aclnnop/aclnn_dynamic_quant.h"
#include "aclnnop/aclnn_dynamic_quant_v2.h"
#include "aclnnop/aclnn_quantize.h"
#include "frontends/acl/descriptors.hpp"
#include "frontends/acl/executors.hpp"
#include "kernels/dynamic_quant/operator.hpp"
#include "kernels/static_quant/operator.hpp"

using namespace cubesim;
using namespace cubesim::acl;

namespace {

/// An int may hold values that the enumeration cannot.
aclDataType type_numbered(int32_t code) {
    return code >= 0 && code <= ACL_FLOAT4_E1M2 ? static_cast<aclDataType>(code) : ACL_DT_UNDEFINED;
}

Executor plan_static_quant(In x, In scale, In offset, In y, aclDataType dst_type, int32_t axis, Values attributes) {
    namespace sq = static_quant;
    attributes.set(sq::axis, axis).set(sq::dst_type, std::string(data_type(dst_type).name));
    return plan_call(static_quant_operator(), {{sq::x, x}, {sq::scale, scale}, {sq::offset, offset}, {sq::out, y}},
                     std::move(attributes));
}

Executor plan_ascend_quant(In x, In scale, In offset, bool sqrt_mode, const char* round_mode, int32_t dst_type,
                           int32_t axis, In y) {
    Values attributes;
    attributes.set(static_quant::sqrt_mode, sqrt_mode);
    attributes.set(static_quant::round_mode, std::string(round_mode == nullptr ? "" : round_mode));
    return plan_static_quant(x, scale, offset, y, type_numbered(dst_type), axis, attributes);
}

}  // namespace

aclnnStatus aclnnDynamicQuantGetWorkspaceSize(In x, In smooth, In y, In scale, uint64_t* size,
                                              aclOpExecutor** executor) {
    return first_phase(__func__, size, executor, [&] {
        namespace dq = dynamic_quant;
        return plan_call(dynamic_quant_operator(),
                         {{dq::x, x}, {dq::smooth, smooth}, {dq::out, y}, {dq::out_scale, scale}});
    });
}

// The vendor's never reads dstType either: the type of y decides.
aclnnStatus aclnnDynamicQuantV2GetWorkspaceSize(In x, In smooth, In group_index, int64_t /*dst_type*/, In y, In scale,
                                                In offset, uint64_t* size, aclOpExecutor** executor) {
    return first_phase(__func__, size, executor, [&] {
        namespace dq = dynamic_quant;
        return plan_call(dynamic_quant_operator(), {{dq::x, x},
                                                    {dq::smooth, smooth},
                                                    {dq::group_index, group_index},
                                                    {dq::out, y},
                                                    {dq::out_scale, scale},
                                                    {dq::out_offset, offset}});
    });
}

aclnnStatus aclnnAscendQuantGetWorkspaceSize(In x, In scale, In offset, bool sqrt_mode, const char* round_mode,
                                             int32_t dst_type, In y, uint64_t* size, aclOpExecutor** executor) {
    return first_phase(__func__, size, executor,
                       [&] { return plan_ascend_quant(x, scale, offset, sqrt_mode, round_mode, dst_type, -1, y); });
}

aclnnStatus aclnnAscendQuantV3GetWorkspaceSize(In x, In scale, In offset, bool sqrt_mode, const char* round_mode,
                                               int32_t dst_type, int32_t axis, In y, uint64_t* size,
                                               aclOpExecutor** executor) {
    return first_phase(__func__, size, executor,
                       [&] { return plan_ascend_quant(x, scale, offset, sqrt_mode, round_mode, dst_type, axis, y); });
}

aclnnStatus aclnnQuantizeGetWorkspaceSize(In x, In scales, In zero_points, aclDataType dtype, int32_t axis,
                                          aclTensor* out, uint64_t* size, aclOpExecutor** executor) {
    return first_phase(__func__, size, executor, [&] {
        return plan_static_quant(x, scales, zero_points, out, dtype, axis, Values().set(static_quant::div_mode, true));
    });
}

CUBESIM_SECOND_PHASE(aclnnDynamicQuant)
CUBESIM_SECOND_PHASE(aclnnDynamicQuantV2)
CUBESIM_SECOND_PHASE(aclnnAscendQuant)
CUBESIM_SECOND_PHASE(aclnnAscendQuantV3)
CUBESIM_SECOND_PHASE(aclnnQuantize)
