#ifndef CUBESIM_ACLNNOP_ACLNN_TRANS_QUANT_PARAM_V3_H
#define CUBESIM_ACLNNOP_ACLNN_TRANS_QUANT_PARAM_V3_H

#include "aclnn_util.h"

CUBESIM_ACL_BEGIN

aclnnStatus aclnnTransQuantParamV3GetWorkspaceSize(const aclTensor* scale, const aclTensor* offset, int64_t roundMode,
                                                   const aclTensor* out, uint64_t* workspaceSize,
                                                   aclOpExecutor** executor);
aclnnStatus aclnnTransQuantParamV3(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                   aclrtStream stream);

CUBESIM_ACL_END

#endif
