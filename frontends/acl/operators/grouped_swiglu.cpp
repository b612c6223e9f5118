#include "aclnnop/aclnn_grouped_matmul_swiglu_quant_weight_nz.h"
#include "aclnnop/aclnn_grouped_matmul_swiglu_quant_weight_nz_tensor_list.h"
#include "aclnnop/aclnn_grouped_matmul_swiglu_quant_weight_nz_v2.h"
#include "frontends/acl/executors.hpp"
#include "kernels/grouped_swiglu/operator.hpp"

using namespace cubesim;
using namespace cubesim::acl;

namespace {

namespace gs = grouped_swiglu;

Executor plan_swiglu(In x, const GivenTensor& weight, In bias, In offset, const GivenTensor& weight_scale, In x_scale,
                     In group_list, double limit, In out, In out_scale, In out_offset) {
    return plan_call(
        grouped_swiglu_operator(),
        {{gs::x1, x},
         weight,
         {gs::ignored_bias, bias},
         {gs::ignored_offset, offset},
         weight_scale,
         {gs::x1_scale, x_scale},
         {gs::group_list, group_list},
         {gs::out, out},
         {gs::out_scale, out_scale},
         {gs::out_offset, out_offset}},
        Values().set(gs::api_version, 1).set(gs::swiglu_limit, limit).set(gs::tensor_lists, !weight.members.empty()));
}

}  // namespace

aclnnStatus aclnnGroupedMatmulSwigluQuantWeightNZGetWorkspaceSize(In x, In weight, In bias, In offset, In weight_scale,
                                                                  In x_scale, In group_list, double limit,
                                                                  aclTensor* out, aclTensor* out_scale,
                                                                  aclTensor* out_offset, uint64_t* size,
                                                                  aclOpExecutor** executor) {
    return first_phase(__func__, size, executor, [&] {
        return plan_swiglu(x, {gs::x2, weight}, bias, offset, {gs::x2_scale, weight_scale}, x_scale, group_list, limit,
                           out, out_scale, out_offset);
    });
}

aclnnStatus aclnnGroupedMatmulSwigluQuantWeightNzTensorListGetWorkspaceSize(In x, List weight, In bias, In offset,
                                                                            List weight_scale, In x_scale,
                                                                            In group_list, float limit, aclTensor* out,
                                                                            aclTensor* out_scale, aclTensor* out_offset,
                                                                            uint64_t* size, aclOpExecutor** executor) {
    return first_phase(__func__, size, executor, [&] {
        return plan_swiglu(x, {gs::x2, nullptr, tensors_in(gs::x2, weight)}, bias, offset,
                           {gs::x2_scale, nullptr, tensors_in(gs::x2_scale, weight_scale)}, x_scale, group_list, limit,
                           out, out_scale, out_offset);
    });
}

aclnnStatus aclnnGroupedMatmulSwigluQuantWeightNzV2GetWorkspaceSize(
    In x, List weight, List weight_scale, List assist, In bias, In x_scale, In smooth, In group_list,
    int64_t dequant_mode, int64_t /*dequant_dtype*/, int64_t quant_mode, int64_t list_type, const aclIntArray* tuning,
    double limit, aclTensor* out, aclTensor* out_scale, uint64_t* size, aclOpExecutor** executor) {
    return first_phase(__func__, size, executor, [&] {
        Values attributes;
        attributes.set(gs::api_version, 2).set(gs::dequant_mode, dequant_mode).set(gs::quant_mode, quant_mode);
        attributes.set(gs::group_list_type, list_type).set(gs::swiglu_limit, limit);
        if (tuning != nullptr) attributes.set(gs::tuning_config, *int_arrays().at(tuning, "tuningConfig"));
        return plan_call(grouped_swiglu_operator(),
                         {{gs::x1, x},
                          sole_tensor(gs::x2, weight),
                          sole_tensor(gs::x2_scale, weight_scale),
                          sole_tensor(gs::assist, assist),
                          {gs::ignored_bias, bias},
                          {gs::x1_scale, x_scale},
                          {gs::smooth, smooth},
                          {gs::group_list, group_list},
                          {gs::out, out},
                          {gs::out_scale, out_scale}},
                         attributes);
    });
}

CUBESIM_SECOND_PHASE(aclnnGroupedMatmulSwigluQuantWeightNZ)
CUBESIM_SECOND_PHASE(aclnnGroupedMatmulSwigluQuantWeightNzTensorList)
CUBESIM_SECOND_PHASE(aclnnGroupedMatmulSwigluQuantWeightNzV2)
