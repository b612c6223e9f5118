#ifndef CUBESIM_ACLNN_ACLNN_BASE_H
#define CUBESIM_ACLNN_ACLNN_BASE_H

#include "acl_meta.h"

CUBESIM_ACL_BEGIN

aclnnStatus aclnnInit(const char* configPath);
aclnnStatus aclnnFinalize(void);

CUBESIM_ACL_END

#endif
