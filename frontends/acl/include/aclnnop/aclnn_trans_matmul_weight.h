#ifndef CUBESIM_ACLNNOP_ACLNN_TRANS_MATMUL_WEIGHT_H
#define CUBESIM_ACLNNOP_ACLNN_TRANS_MATMUL_WEIGHT_H

#include "aclnn_util.h"

CUBESIM_ACL_BEGIN

/* Both count elements, not bytes. */
aclnnStatus aclnnCalculateMatmulWeightSize(const aclIntArray* tensorShape, uint64_t* weightTensorSize);
aclnnStatus aclnnCalculateMatmulWeightSizeV2(const aclIntArray* tensorShape, aclDataType dataType,
                                             uint64_t* weightTensorSize);

aclnnStatus aclnnTransMatmulWeightGetWorkspaceSize(aclTensor* weight, uint64_t* workspaceSize,
                                                   aclOpExecutor** executor);
aclnnStatus aclnnTransMatmulWeight(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                   aclrtStream stream);

CUBESIM_ACL_END

#endif
