#ifndef CUBESIM_ACLNNOP_ACLNN_QUANTIZE_H
#define CUBESIM_ACLNNOP_ACLNN_QUANTIZE_H

#include "aclnn_util.h"

CUBESIM_ACL_BEGIN

aclnnStatus aclnnQuantizeGetWorkspaceSize(const aclTensor* x, const aclTensor* scales, const aclTensor* zeroPoints,
                                          aclDataType dtype, int32_t axis, aclTensor* out, uint64_t* workspaceSize,
                                          aclOpExecutor** executor);
aclnnStatus aclnnQuantize(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, aclrtStream stream);

CUBESIM_ACL_END

#endif
