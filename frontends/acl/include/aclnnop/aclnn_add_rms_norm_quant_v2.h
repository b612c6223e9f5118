#ifndef CUBESIM_ACLNNOP_ACLNN_ADD_RMS_NORM_QUANT_V2_H
#define CUBESIM_ACLNNOP_ACLNN_ADD_RMS_NORM_QUANT_V2_H

#include "aclnn_util.h"

CUBESIM_ACL_BEGIN

aclnnStatus aclnnAddRmsNormQuantV2GetWorkspaceSize(const aclTensor* x1, const aclTensor* x2, const aclTensor* gamma,
                                                   const aclTensor* scales1, const aclTensor* scales2Optional,
                                                   const aclTensor* zeroPoints1Optional,
                                                   const aclTensor* zeroPoints2Optional, const aclTensor* betaOptional,
                                                   int64_t axis, double epsilon, bool divMode, aclTensor* y1Out,
                                                   aclTensor* y2Out, aclTensor* xOut, aclTensor* rmsNormOut,
                                                   uint64_t* workspaceSize, aclOpExecutor** executor);
aclnnStatus aclnnAddRmsNormQuantV2(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                   aclrtStream stream);

CUBESIM_ACL_END

#endif
