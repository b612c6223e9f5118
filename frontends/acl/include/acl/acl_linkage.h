/* Declarations between these two are C functions that the library exports. */
#ifndef CUBESIM_ACL_ACL_LINKAGE_H
#define CUBESIM_ACL_ACL_LINKAGE_H

#ifdef __cplusplus
#define CUBESIM_ACL_BEGIN _Pragma("GCC visibility push(default)") extern "C" {
#define CUBESIM_ACL_END \
    }                   \
    _Pragma("GCC visibility pop")
#else
#define CUBESIM_ACL_BEGIN
#define CUBESIM_ACL_END
#endif

#endif
