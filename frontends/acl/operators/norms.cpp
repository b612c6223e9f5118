#include "aclnnop/aclnn_add_rms_norm_quant_v2.h"
#include "aclnnop/aclnn_dequant_swiglu_quant.h"
#include "aclnnop/aclnn_dequant_swiglu_quant_v2.h"
#include "frontends/acl/boundary.hpp"
#include "frontends/acl/executors.hpp"
#include "kernels/add_rms_norm_quant/operator.hpp"
#include "kernels/dequant_swiglu/operator.hpp"

using namespace cubesim;
using namespace cubesim::acl;

namespace {

Executor plan_dequant_swiglu(In x, In weight_scale, In x_scale, In bias, In smooth, In offset, In group_index,
                             bool activate_left, const char* quant_mode, In y, In scale, Values attributes = {}) {
    namespace ds = dequant_swiglu;
    attributes.set(ds::activate_left, activate_left).set(ds::quant_mode, quant_mode == nullptr ? "static" : quant_mode);
    return plan_call(dequant_swiglu_operator(),
                     {{ds::x, x},
                      {ds::weight_scale, weight_scale},
                      {ds::x_scale, x_scale},
                      {ds::bias, bias},
                      {ds::smooth, smooth},
                      {ds::offset, offset},
                      {ds::group_list, group_index},
                      {ds::out, y},
                      {ds::out_scale, scale}},
                     std::move(attributes));
}

}  // namespace

aclnnStatus aclnnDequantSwigluQuantGetWorkspaceSize(In x, In weight_scale, In x_scale, In bias, In smooth, In offset,
                                                    In group_index, bool activate_left, char* quant_mode, In y,
                                                    In scale, uint64_t* size, aclOpExecutor** executor) {
    return first_phase(__func__, size, executor, [&] {
        return plan_dequant_swiglu(x, weight_scale, x_scale, bias, smooth, offset, group_index, activate_left,
                                   quant_mode, y, scale);
    });
}

aclnnStatus aclnnDequantSwigluQuantV2GetWorkspaceSize(In x, In weight_scale, In x_scale, In bias, In smooth, In offset,
                                                      In group_index, bool activate_left, char* quant_mode,
                                                      int64_t dst_type, char* round_mode, int64_t activate_dim,
                                                      int64_t mode, double limit, double alpha, double up_bias, In y,
                                                      In scale, uint64_t* size, aclOpExecutor** executor) {
    return first_phase(__func__, size, executor, [&] {
        namespace ds = dequant_swiglu;
        Values attributes;
        attributes.set(ds::dst_type, dst_type == ACL_INT8 ? "int8" : std::to_string(dst_type));
        attributes.set(ds::round_mode, round_mode == nullptr ? "rint" : round_mode).set(ds::activate_dim, activate_dim);
        attributes.set(ds::swiglu_mode, mode).set(ds::swiglu_limit, limit);
        attributes.set(ds::glu_alpha, alpha).set(ds::glu_bias, up_bias);
        if (mode == 1) {
            session().warn(
                "swigluMode 1 is that of vllm-ascend's build, with the gate in the first half of a row: CANN's "
                "function "
                "of this name takes gate and up from alternate columns");
        }
        return plan_dequant_swiglu(x, weight_scale, x_scale, bias, smooth, offset, group_index, activate_left,
                                   quant_mode, y, scale, attributes);
    });
}

aclnnStatus aclnnAddRmsNormQuantV2GetWorkspaceSize(In x1, In x2, In gamma, In scales1, In scales2, In zero_points1,
                                                   In zero_points2, In beta, int64_t axis, double epsilon,
                                                   bool div_mode, aclTensor* y1, aclTensor* y2, aclTensor* sum,
                                                   aclTensor* norm, uint64_t* size, aclOpExecutor** executor) {
    return first_phase(__func__, size, executor, [&] {
        namespace an = add_rms_norm_quant;
        return plan_call(add_rms_norm_quant_operator(),
                         {{an::x, x1},
                          {an::residual, x2},
                          {an::gamma, gamma},
                          {an::scale, scales1},
                          {an::second_scale, scales2},
                          {an::offset, zero_points1},
                          {an::second_offset, zero_points2},
                          {an::beta, beta},
                          {an::out, y1},
                          {an::second_out, y2},
                          {an::out_sum, sum},
                          {an::out_norm, norm}},
                         Values().set(an::axis, axis).set(an::epsilon, epsilon).set(an::div_mode, div_mode));
    });
}

CUBESIM_SECOND_PHASE(aclnnDequantSwigluQuant)
CUBESIM_SECOND_PHASE(aclnnDequantSwigluQuantV2)
CUBESIM_SECOND_PHASE(aclnnAddRmsNormQuantV2)
