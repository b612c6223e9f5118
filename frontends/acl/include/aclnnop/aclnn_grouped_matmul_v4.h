#ifndef CUBESIM_ACLNNOP_ACLNN_GROUPED_MATMUL_V4_H
#define CUBESIM_ACLNNOP_ACLNN_GROUPED_MATMUL_V4_H

#include "aclnn_util.h"

CUBESIM_ACL_BEGIN

aclnnStatus aclnnGroupedMatmulV4GetWorkspaceSize(
    const aclTensorList* x, const aclTensorList* weight, const aclTensorList* bias, const aclTensorList* scale,
    const aclTensorList* offset, const aclTensorList* antiquantScale, const aclTensorList* antiquantOffset,
    const aclTensorList* perTokenScale, const aclTensor* groupList, const aclTensorList* activationInput,
    const aclTensorList* activationQuantScale, const aclTensorList* activationQuantOffset, int64_t splitItem,
    int64_t groupType, int64_t groupListType, int64_t actType, aclTensorList* out, aclTensorList* activationFeatureOut,
    aclTensorList* dynQuantScaleOut, uint64_t* workspaceSize, aclOpExecutor** executor);
aclnnStatus aclnnGroupedMatmulV4(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, aclrtStream stream);

CUBESIM_ACL_END

#endif
