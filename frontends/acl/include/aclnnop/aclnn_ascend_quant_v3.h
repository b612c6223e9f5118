#ifndef CUBESIM_ACLNNOP_ACLNN_ASCEND_QUANT_V3_H
#define CUBESIM_ACLNNOP_ACLNN_ASCEND_QUANT_V3_H

#include "aclnn_util.h"

CUBESIM_ACL_BEGIN

aclnnStatus aclnnAscendQuantV3GetWorkspaceSize(const aclTensor* x, const aclTensor* scale, const aclTensor* offset,
                                               bool sqrtMode, const char* roundMode, int32_t dstType, int32_t axis,
                                               const aclTensor* y, uint64_t* workspaceSize, aclOpExecutor** executor);
aclnnStatus aclnnAscendQuantV3(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, aclrtStream stream);

CUBESIM_ACL_END

#endif
