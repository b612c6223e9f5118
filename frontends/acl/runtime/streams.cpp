// The calls on streams, and the overflow mode that they are created with.
#include "frontends/acl/runtime/runtime.hpp"

namespace cubesim::acl {
namespace {

aclError create_stream(const char* function, aclrtStream* stream) {
    return context_call(function, [&](Runtime& state) {
        aclrtStream& handle = required(stream, "stream", ACL_ERROR_INVALID_PARAM);
        handle = state.create_stream();
    });
}

aclError wait_for_stream(const char* function, aclrtStream stream) {
    return context_call(function, [&](Runtime& state) { state.wait_for(state.stream(stream)); });
}

aclError wait_for_device(const char* function) {
    return context_call(function, [](Runtime& state) {
        for (const auto& [handle, stream] : state.streams.all()) {
            if (stream->device == state.context().device) state.wait_for(*stream);
        }
    });
}

}  // namespace
}  // namespace cubesim::acl

using namespace cubesim::acl;
using cubesim::OverflowMode;

aclError aclrtSetDeviceSatMode(aclrtFloatOverflowMode mode) {
    return context_call(__func__, [&](Runtime& state) {
        if (mode != ACL_RT_OVERFLOW_MODE_SATURATION && mode != ACL_RT_OVERFLOW_MODE_INFNAN)
            throw Failure(ACL_ERROR_INVALID_PARAM, "mode must be saturation or inf/NaN");
        state.devices[state.context().device].overflow =
            mode == ACL_RT_OVERFLOW_MODE_SATURATION ? OverflowMode::saturate : OverflowMode::inf_nan;
    });
}

aclError aclrtGetDeviceSatMode(aclrtFloatOverflowMode* mode) {
    return context_call(__func__, [&](Runtime& state) {
        required(mode, "mode", ACL_ERROR_INVALID_PARAM) = state.overflow_mode() == OverflowMode::saturate
                                                              ? ACL_RT_OVERFLOW_MODE_SATURATION
                                                              : ACL_RT_OVERFLOW_MODE_INFNAN;
    });
}

aclError aclrtCreateStream(aclrtStream* stream) { return create_stream(__func__, stream); }
aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t /*priority*/, uint32_t /*flag*/) {
    return create_stream(__func__, stream);
}

aclError aclrtDestroyStream(aclrtStream stream) {
    return context_call(__func__, [&](Runtime& state) { state.destroy_stream(stream); });
}

aclError aclrtSynchronizeStream(aclrtStream stream) { return wait_for_stream(__func__, stream); }
aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t /*timeout*/) {
    return wait_for_stream(__func__, stream);
}

aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus* status) {
    return context_call(__func__, [&](Runtime& state) {
        required(status, "status", ACL_ERROR_INVALID_PARAM) = ACL_STREAM_STATUS_COMPLETE;
        state.wait_for(state.stream(stream));
    });
}

aclError aclrtSynchronizeDevice() { return wait_for_device(__func__); }
aclError aclrtSynchronizeDeviceWithTimeout(int32_t /*timeout*/) { return wait_for_device(__func__); }
