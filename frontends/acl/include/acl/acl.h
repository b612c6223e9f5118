/* cubesim's stand-in for the AscendCL runtime. */
#ifndef CUBESIM_ACL_ACL_H
#define CUBESIM_ACL_ACL_H

#include <stdio.h>

#include "acl_rt.h"

CUBESIM_ACL_BEGIN

aclError aclInit(const char* configPath);
aclError aclFinalize(void);

/* Returns this thread's last error and forgets it; null if there is none. */
const char* aclGetRecentErrMsg(void);

CUBESIM_ACL_END

#endif
