#ifndef CUBESIM_ACLNNOP_ACLNN_DYNAMIC_QUANT_V2_H
#define CUBESIM_ACLNNOP_ACLNN_DYNAMIC_QUANT_V2_H

#include "aclnn_util.h"

CUBESIM_ACL_BEGIN

aclnnStatus aclnnDynamicQuantV2GetWorkspaceSize(const aclTensor* x, const aclTensor* smoothScalesOptional,
                                                const aclTensor* groupIndexOptional, int64_t dstType,
                                                const aclTensor* yOut, const aclTensor* scaleOut,
                                                const aclTensor* offsetOut, uint64_t* workspaceSize,
                                                aclOpExecutor** executor);
aclnnStatus aclnnDynamicQuantV2(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, aclrtStream stream);

CUBESIM_ACL_END

#endif
