#ifndef CUBESIM_ACLNNOP_ACLNN_QUANT_MATMUL_V3_H
#define CUBESIM_ACLNNOP_ACLNN_QUANT_MATMUL_V3_H

#include "aclnn_util.h"

CUBESIM_ACL_BEGIN

aclnnStatus aclnnQuantMatmulV3GetWorkspaceSize(const aclTensor* x1, const aclTensor* x2, const aclTensor* scale,
                                               const aclTensor* offset, const aclTensor* bias, bool transposeX1,
                                               bool transposeX2, const aclTensor* out, uint64_t* workspaceSize,
                                               aclOpExecutor** executor);
aclnnStatus aclnnQuantMatmulV3(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, aclrtStream stream);

CUBESIM_ACL_END

#endif
