#ifndef CUBESIM_ACLNNOP_ACLNN_ASCEND_QUANT_H
#define CUBESIM_ACLNNOP_ACLNN_ASCEND_QUANT_H

#include "aclnn_util.h"

CUBESIM_ACL_BEGIN

aclnnStatus aclnnAscendQuantGetWorkspaceSize(const aclTensor* x, const aclTensor* scale, const aclTensor* offset,
                                             bool sqrtMode, const char* roundMode, int32_t dstType, const aclTensor* y,
                                             uint64_t* workspaceSize, aclOpExecutor** executor);
aclnnStatus aclnnAscendQuant(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, aclrtStream stream);

CUBESIM_ACL_END

#endif
