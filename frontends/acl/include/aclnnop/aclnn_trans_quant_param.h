#ifndef CUBESIM_ACLNNOP_ACLNN_TRANS_QUANT_PARAM_H
#define CUBESIM_ACLNNOP_ACLNN_TRANS_QUANT_PARAM_H

#include "aclnn_util.h"

CUBESIM_ACL_BEGIN

/* Runs on the host. The caller releases the result with free. */
aclnnStatus aclnnTransQuantParam(const float* scaleArray, uint64_t scaleSize, const float* offsetArray,
                                 uint64_t offsetSize, uint64_t** quantParam, uint64_t* quantParamSize);

CUBESIM_ACL_END

#endif
