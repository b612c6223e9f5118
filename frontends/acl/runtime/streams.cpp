// The calls on streams, and the overflow mode that they are created with.
#include "frontends/acl/runtime/runtime.hpp"
#include "frontends/acl/session.hpp"

namespace cubesim::acl {
namespace {

aclError create_stream(const char* function, aclrtStream* stream) {
    return context_call(function, [&](Runtime& state) {
        aclrtStream& handle = required(stream, "stream", ACL_ERROR_INVALID_PARAM);
        handle = state.create_stream();
    });
}

aclError wait_for_stream(const char* function, aclrtStream stream) {
    return handle_call(function, [&](Runtime& state) { state.wait_for(state.any_stream(stream)); });
}

aclError wait_for_device(const char* function) {
    return handle_call(function, [](Runtime& state) {
        const DeviceId device = state.context().device;
        for (const auto& [handle, stream] : state.streams.all()) {
            if (stream->device == device) state.wait_for(*stream);
        }
    });
}

}  // namespace
}  // namespace cubesim::acl

using namespace cubesim::acl;
using cubesim::OverflowMode;

aclError aclrtSetDeviceSatMode(aclrtFloatOverflowMode mode) {
    return handle_call(__func__, [&](Runtime& state) {
        if (mode != ACL_RT_OVERFLOW_MODE_SATURATION && mode != ACL_RT_OVERFLOW_MODE_INFNAN)
            throw Fault(ACL_ERROR_INVALID_PARAM, "mode must be saturation or inf/NaN");
        if (mode == ACL_RT_OVERFLOW_MODE_INFNAN &&
            session().overflow_mode(OverflowMode::inf_nan) != OverflowMode::inf_nan)
            throw Fault(ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "{} has only the saturation mode", session().soc().name);
        state.overflow = mode == ACL_RT_OVERFLOW_MODE_SATURATION ? OverflowMode::saturate : OverflowMode::inf_nan;
    });
}

aclError aclrtGetDeviceSatMode(aclrtFloatOverflowMode* mode) {
    return handle_call(__func__, [&](Runtime& state) {
        required(mode, "mode", ACL_ERROR_INVALID_PARAM) =
            session().overflow_mode(state.overflow) == OverflowMode::saturate ? ACL_RT_OVERFLOW_MODE_SATURATION
                                                                              : ACL_RT_OVERFLOW_MODE_INFNAN;
    });
}

aclError aclrtCreateStream(aclrtStream* stream) { return create_stream(__func__, stream); }
aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t /*priority*/, uint32_t /*flag*/) {
    return create_stream(__func__, stream);
}

aclError aclrtDestroyStream(aclrtStream stream) {
    return handle_call(__func__, [&](Runtime& state) { state.destroy_stream(stream); });
}

aclError aclrtSynchronizeStream(aclrtStream stream) { return wait_for_stream(__func__, stream); }
aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t /*timeout*/) {
    return wait_for_stream(__func__, stream);
}

aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus* status) {
    return handle_call(__func__, [&](Runtime& state) {
        required(status, "status", ACL_ERROR_INVALID_PARAM) = ACL_STREAM_STATUS_COMPLETE;
        state.wait_for(state.any_stream(stream));
    });
}

aclError aclrtSynchronizeDevice() { return wait_for_device(__func__); }
aclError aclrtSynchronizeDeviceWithTimeout(int32_t /*timeout*/) { return wait_for_device(__func__); }
