#include "aclnnop/aclnn_grouped_matmul_swiglu_quant_weight_nz.h"
#include "aclnnop/aclnn_grouped_matmul_swiglu_quant_weight_nz_tensor_list.h"
#include "frontends/acl/executors.hpp"
#include "kernels/grouped_swiglu/operator.hpp"

using namespace cubesim;
using namespace cubesim::acl;

namespace {

namespace gs = grouped_swiglu;

Executor plan_swiglu(In x, const GivenTensor& weight, In bias, In offset, const GivenTensor& weight_scale, In x_scale,
                     In group_list, double limit, In out, In out_scale, In out_offset) {
    return plan_call(grouped_swiglu_operator(),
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
                     Values().set(gs::swiglu_limit, limit).set(gs::tensor_lists, !weight.members.empty()));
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

CUBESIM_SECOND_PHASE(aclnnGroupedMatmulSwigluQuantWeightNZ)
CUBESIM_SECOND_PHASE(aclnnGroupedMatmulSwigluQuantWeightNzTensorList)
