#ifndef CUBESIM_ACLNNOP_ACLNN_TRANS_QUANT_PARAM_V2_H
#define CUBESIM_ACLNNOP_ACLNN_TRANS_QUANT_PARAM_V2_H

#include "aclnn_util.h"

CUBESIM_ACL_BEGIN

aclnnStatus aclnnTransQuantParamV2GetWorkspaceSize(const aclTensor* scale, const aclTensor* offset,
                                                   const aclTensor* out, uint64_t* workspaceSize,
                                                   aclOpExecutor** executor);
aclnnStatus aclnnTransQuantParamV2(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                   aclrtStream stream);

CUBESIM_ACL_END

#endif
