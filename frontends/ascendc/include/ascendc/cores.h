// Which core this is, and its modes.
#pragma once

#include "detail.h"

namespace cubesim::ascendc::detail {
CUBESIM_API int64_t ask(calls::Question question) { return static_cast<int64_t>(issue(calls::Ask{question})); }
}  // namespace cubesim::ascendc::detail

namespace AscendC {

CUBESIM_API int64_t GetBlockNum() { return cubesim_detail::ask(cubesim_calls::Question::groups); }
CUBESIM_API int64_t GetBlockIdx() { return cubesim_detail::ask(cubesim_calls::Question::block); }
CUBESIM_API int64_t GetSubBlockIdx() { return cubesim_detail::ask(cubesim_calls::Question::sub_block); }
CUBESIM_API int64_t GetSubBlockNum() { return cubesim_detail::ask(cubesim_calls::Question::sub_blocks); }
CUBESIM_API int64_t GetTaskRatio() { return GetSubBlockNum(); }
CUBESIM_API int64_t GetTaskRation() { return GetSubBlockNum(); }

CUBESIM_API void InitSocState() { cubesim_detail::issue(cubesim_calls::InitSocState{}); }

// These change neither the values nor the times of anything that is modelled.
inline void SetSyncBaseAddr(uint64_t /*address*/) {}
inline void ICachePreLoad(int64_t /*length*/) {}
inline void SetHF32Mode(bool /*is_on*/) {}
inline void SetHF32TransMode(bool /*is_on*/) {}
inline void SetMMLayoutTransform(bool /*is_on*/) {}

}  // namespace AscendC
