#ifndef CUBESIM_ACLNNOP_ACLNN_PERMUTE_H
#define CUBESIM_ACLNNOP_ACLNN_PERMUTE_H

#include "aclnn_util.h"

CUBESIM_ACL_BEGIN

aclnnStatus aclnnPermuteGetWorkspaceSize(const aclTensor* self, const aclIntArray* dims, aclTensor* out,
                                         uint64_t* workspaceSize, aclOpExecutor** executor);
aclnnStatus aclnnPermute(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, aclrtStream stream);

CUBESIM_ACL_END

#endif
