// What the vendor's compiler knows without any header. `cubesim cc` puts this before each file.
#pragma once
#pragma GCC system_header

#include <cassert>
#include <cstddef>
#include <cstdint>

#include "numbers.h"
#include "parameters.h"

#define CUBESIM_CC 1
#define __CCE__ 1
#define __CCE_AICORE__ 220
#define __NPU_ARCH__ 2201

#define __aicore__
#define __host__
#define __host_aicore__
#define __gm__
#define __ubuf__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __schedmode__(mode)
#define GM_ADDR uint8_t*

// `cubesim cc` rewrites these after the preprocessor, as it does __cube__, __vector__ and __mix__.
#define __global__ __global__
#define __forceinline__ __forceinline__
#define KERNEL_TASK_TYPE_DEFAULT(type) __cubesim_task_type__(type)
#define KERNEL_TASK_TYPE(key, type) __cubesim_keyed_task_type__(key, type)

#ifdef __DAV_C220_CUBE__
constexpr int32_t g_coreType = AscendC::AIC;
#else
constexpr int32_t g_coreType = AscendC::AIV;
#endif
#define ASCEND_IS_AIC constexpr(g_coreType == AscendC::AIC)
#define ASCEND_IS_AIV constexpr(g_coreType == AscendC::AIV)
#define ASCEND_IS_NOT_AIC constexpr(g_coreType != AscendC::AIC)
#define ASCEND_IS_NOT_AIV constexpr(g_coreType != AscendC::AIV)

using half = cubesim::ascendc::Half;
using bfloat16_t = cubesim::ascendc::BFloat16;

#include "launch.h"

namespace cubesim::ascendc::detail {

template <class... Values>
inline __attribute__((always_inline)) void stop_kernel(const char* condition, const char* format = "",
                                                       Values... values) {
    char message[256];
    __builtin_snprintf(message, sizeof(message), format, printable(values)...);
    fail_assertion(condition, message);
}

}  // namespace cubesim::ascendc::detail
