/* Status codes of the operators. */
#ifndef CUBESIM_ACLNN_OPDEV_OP_ERRNO_H
#define CUBESIM_ACLNN_OPDEV_OP_ERRNO_H

#define ACLNN_SUCCESS 0
#define ACLNN_ERR_PARAM_NULLPTR 161001
#define ACLNN_ERR_PARAM_INVALID 161002
#define ACLNN_ERR_RUNTIME_ERROR 361001
#define ACLNN_ERR_INNER 561000
#define ACLNN_ERR_INNER_TILING_ERROR 561002
#define ACLNN_ERR_INNER_FIND_KERNEL_ERROR 561003
#define ACLNN_ERR_INNER_CREATE_EXECUTOR 561101
#define ACLNN_ERR_INNER_NULLPTR 561103

/* cubesim's own, which no device returns: a device may accept the call, but cubesim does not model it. */
#define CUBESIM_ERR_NOT_MODELLED 990001

#endif
