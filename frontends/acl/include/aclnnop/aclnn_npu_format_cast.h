#ifndef CUBESIM_ACLNNOP_ACLNN_NPU_FORMAT_CAST_H
#define CUBESIM_ACLNNOP_ACLNN_NPU_FORMAT_CAST_H

#include "aclnn_util.h"

CUBESIM_ACL_BEGIN

/* The caller releases dstShape with delete[]. */
aclnnStatus aclnnNpuFormatCastCalculateSizeAndFormat(const aclTensor* srcTensor, int dstFormat, int additionalDtype,
                                                     int64_t** dstShape, uint64_t* dstShapeSize, int* actualFormat);

aclnnStatus aclnnNpuFormatCastGetWorkspaceSize(const aclTensor* srcTensor, aclTensor* dstTensor,
                                               uint64_t* workspaceSize, aclOpExecutor** executor);
aclnnStatus aclnnNpuFormatCast(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, aclrtStream stream);

CUBESIM_ACL_END

#endif
