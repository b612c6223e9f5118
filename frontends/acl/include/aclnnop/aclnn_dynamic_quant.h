#ifndef CUBESIM_ACLNNOP_ACLNN_DYNAMIC_QUANT_H
#define CUBESIM_ACLNNOP_ACLNN_DYNAMIC_QUANT_H

#include "aclnn_util.h"

CUBESIM_ACL_BEGIN

aclnnStatus aclnnDynamicQuantGetWorkspaceSize(const aclTensor* x, const aclTensor* smoothScalesOptional,
                                              const aclTensor* yOut, const aclTensor* scaleOut, uint64_t* workspaceSize,
                                              aclOpExecutor** executor);
aclnnStatus aclnnDynamicQuant(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, aclrtStream stream);

CUBESIM_ACL_END

#endif
