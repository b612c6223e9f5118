#ifndef CUBESIM_ACLNNOP_ACLNN_GROUPED_MATMUL_V3_H
#define CUBESIM_ACLNNOP_ACLNN_GROUPED_MATMUL_V3_H

#include "aclnn_util.h"

CUBESIM_ACL_BEGIN

aclnnStatus aclnnGroupedMatmulV3GetWorkspaceSize(const aclTensorList* x, const aclTensorList* weight,
                                                 const aclTensorList* bias, const aclTensorList* scale,
                                                 const aclTensorList* offset, const aclTensorList* antiquantScale,
                                                 const aclTensorList* antiquantOffset, const aclTensor* groupList,
                                                 int64_t splitItem, int64_t groupType, const aclTensorList* y,
                                                 uint64_t* workspaceSize, aclOpExecutor** executor);
aclnnStatus aclnnGroupedMatmulV3(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, aclrtStream stream);

CUBESIM_ACL_END

#endif
