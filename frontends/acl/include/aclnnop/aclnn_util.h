/* What the header of every operator includes. */
#ifndef CUBESIM_ACLNNOP_ACLNN_UTIL_H
#define CUBESIM_ACLNNOP_ACLNN_UTIL_H

#include "../aclnn/aclnn_base.h"

#ifdef __cplusplus
#include <string>
#endif

#define ACLNN_API

#endif
