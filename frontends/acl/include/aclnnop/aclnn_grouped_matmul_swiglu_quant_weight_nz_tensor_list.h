#ifndef CUBESIM_ACLNNOP_ACLNN_GROUPED_MATMUL_SWIGLU_QUANT_WEIGHT_NZ_TENSOR_LIST_H
#define CUBESIM_ACLNNOP_ACLNN_GROUPED_MATMUL_SWIGLU_QUANT_WEIGHT_NZ_TENSOR_LIST_H

#include "aclnn_util.h"

CUBESIM_ACL_BEGIN

aclnnStatus aclnnGroupedMatmulSwigluQuantWeightNzTensorListGetWorkspaceSize(
    const aclTensor* x, const aclTensorList* weight, const aclTensor* bias, const aclTensor* offset,
    const aclTensorList* weightScale, const aclTensor* xScale, const aclTensor* groupList, float limit,
    aclTensor* output, aclTensor* outputScale, aclTensor* outputOffset, uint64_t* workspaceSize,
    aclOpExecutor** executor);
aclnnStatus aclnnGroupedMatmulSwigluQuantWeightNzTensorList(void* workspace, uint64_t workspaceSize,
                                                            aclOpExecutor* executor, aclrtStream stream);

CUBESIM_ACL_END

#endif
