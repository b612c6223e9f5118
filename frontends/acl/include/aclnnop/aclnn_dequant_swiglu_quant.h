#ifndef CUBESIM_ACLNNOP_ACLNN_DEQUANT_SWIGLU_QUANT_H
#define CUBESIM_ACLNNOP_ACLNN_DEQUANT_SWIGLU_QUANT_H

#include "aclnn_util.h"

CUBESIM_ACL_BEGIN

aclnnStatus aclnnDequantSwigluQuantGetWorkspaceSize(
    const aclTensor* x, const aclTensor* weightScaleOptional, const aclTensor* activationScaleOptional,
    const aclTensor* biasOptional, const aclTensor* quantScaleOptional, const aclTensor* quantOffsetOptional,
    const aclTensor* groupIndexOptional, bool activateLeft, char* quantModeOptional, const aclTensor* yOut,
    const aclTensor* scaleOut, uint64_t* workspaceSize, aclOpExecutor** executor);
aclnnStatus aclnnDequantSwigluQuant(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                    aclrtStream stream);

CUBESIM_ACL_END

#endif
