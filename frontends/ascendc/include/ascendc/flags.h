// Flags and barriers, within a core and between cores.
#pragma once

#include "detail.h"

namespace AscendC {

template <HardEvent event>
CUBESIM_API void SetFlag(int32_t id) {
    cubesim_detail::issue(cubesim_calls::UseFlag{false, event, id});
}
template <HardEvent event>
CUBESIM_API void WaitFlag(int32_t id) {
    cubesim_detail::issue(cubesim_calls::UseFlag{true, event, id});
}
template <pipe_t pipe>
CUBESIM_API void PipeBarrier() {
    cubesim_detail::issue(cubesim_calls::PipeBarrier{pipe});
}

template <uint8_t mode, pipe_t pipe>
CUBESIM_API void CrossCoreSetFlag(uint16_t id) {
    cubesim_detail::issue(cubesim_calls::CrossCoreSet{mode, pipe, id});
}
/// As on a device, the template's arguments mean nothing.
template <uint8_t mode = 0, pipe_t pipe = PIPE_S>
CUBESIM_API void CrossCoreWaitFlag(uint16_t id) {
    cubesim_detail::issue(cubesim_calls::CrossCoreWait{id});
}
template <bool vectors_only = true>
CUBESIM_API void SyncAll() {
    cubesim_detail::issue(cubesim_calls::SyncAll{vectors_only});
}
template <bool vectors_only = true, class Global, class Local>
CUBESIM_API void SyncAll(const Global& /*workspace*/, const Local& /*buffer*/, int32_t /*cores*/ = 0) {
    cubesim_detail::not_modelled("SyncAll through a workspace in global memory");
}

}  // namespace AscendC

CUBESIM_API void pipe_barrier(pipe_t pipe) {
    cubesim::ascendc::detail::issue(cubesim::ascendc::calls::PipeBarrier{pipe});
}
CUBESIM_API void set_flag(pipe_t from, pipe_t to, int32_t id) {
    cubesim::ascendc::detail::issue(cubesim::ascendc::calls::UseFlag{false, AscendC::HardEvent(from << 4 | to), id});
}
CUBESIM_API void wait_flag(pipe_t from, pipe_t to, int32_t id) {
    cubesim::ascendc::detail::issue(cubesim::ascendc::calls::UseFlag{true, AscendC::HardEvent(from << 4 | to), id});
}
