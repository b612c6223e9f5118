// The calls on streams and events, and the overflow mode that streams are created with.
#include "device/events.hpp"
#include "frontends/acl/boundary.hpp"

using namespace cubesim::acl;
using cubesim::OverflowMode;

namespace {

aclError new_stream(const char* function, aclrtStream* stream) {
    return context_call(function, [&] {
        aclrtStream& handle = required(stream, "stream");
        handle = runtime().create_stream();
    });
}

aclError new_event(const char* function, aclrtEvent* event, uint32_t flags, bool resets_itself = false) {
    return context_call(function, [&] {
        aclrtEvent& handle = required(event, "event");
        handle = create_event({(flags & ACL_EVENT_TIME_LINE) != 0, (flags & ACL_EVENT_SYNC) != 0, resets_itself});
    });
}

}  // namespace

aclError aclrtSetDeviceSatMode(aclrtFloatOverflowMode mode) {
    return handle_call(__func__, [&] {
        if (mode != ACL_RT_OVERFLOW_MODE_SATURATION && mode != ACL_RT_OVERFLOW_MODE_INFNAN)
            throw DeviceError(ACL_ERROR_INVALID_PARAM, "mode must be saturation or inf/NaN");
        const auto chosen = mode == ACL_RT_OVERFLOW_MODE_SATURATION ? OverflowMode::saturate : OverflowMode::inf_nan;
        if (session().overflow_mode(chosen) != chosen)
            throw DeviceError(status::unsupported, "{} has only the saturation mode", session().soc().name);
        runtime().overflow = chosen;
    });
}

aclError aclrtGetDeviceSatMode(aclrtFloatOverflowMode* mode) {
    return handle_call(__func__, [&] {
        const bool saturates = session().overflow_mode(runtime().overflow) == OverflowMode::saturate;
        required(mode, "mode") = saturates ? ACL_RT_OVERFLOW_MODE_SATURATION : ACL_RT_OVERFLOW_MODE_INFNAN;
    });
}

aclError aclrtCreateStream(aclrtStream* stream) { return new_stream(__func__, stream); }
aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t /*priority*/, uint32_t /*flag*/) {
    return new_stream(__func__, stream);
}
aclError aclrtDestroyStream(aclrtStream stream) {
    return handle_call(__func__, [&] { runtime().destroy_stream(stream); });
}

aclError aclrtSynchronizeStream(aclrtStream stream) {
    return handle_call(__func__, [&] { runtime().wait_for(runtime().any_stream(stream)); });
}
aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t /*timeout*/) {
    return handle_call(__func__, [&] { runtime().wait_for(runtime().any_stream(stream)); });
}
aclError aclrtSynchronizeDevice() {
    return handle_call(__func__, [] { runtime().wait_for_device(); });
}
aclError aclrtSynchronizeDeviceWithTimeout(int32_t /*timeout*/) {
    return handle_call(__func__, [] { runtime().wait_for_device(); });
}

// A program that has seen a stream or an event complete has waited for it.
aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus* status) {
    return handle_call(__func__, [&] {
        required(status, "status") = ACL_STREAM_STATUS_COMPLETE;
        runtime().wait_for(runtime().any_stream(stream));
    });
}
aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus* status) {
    return handle_call(__func__, [&] {
        aclrtEventRecordedStatus& result = required(status, "status");
        result = wait_for_event(event) ? ACL_EVENT_RECORDED_STATUS_COMPLETE : ACL_EVENT_RECORDED_STATUS_NOT_READY;
    });
}

aclError aclrtCreateEvent(aclrtEvent* event) {
    return new_event(__func__, event, ACL_EVENT_TIME_LINE | ACL_EVENT_SYNC);
}
aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t flag) { return new_event(__func__, event, flag); }
aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t flag) { return new_event(__func__, event, flag, true); }
aclError aclrtDestroyEvent(aclrtEvent event) {
    return handle_call(__func__, [&] { runtime().events.remove(event, "event"); });
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
    return context_call(__func__, [&] { record_event(runtime().stream(stream), event); });
}
aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream) {
    return context_call(__func__, [&] { reset_event(runtime().stream(stream), event); });
}
aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) {
    return context_call(__func__, [&] { stream_waits_for_event(runtime().stream(stream), event); });
}
aclError aclrtSynchronizeEvent(aclrtEvent event) {
    return handle_call(__func__, [&] { wait_for_event(event); });
}
aclError aclrtEventElapsedTime(float* ms, aclrtEvent start, aclrtEvent end) {
    return handle_call(__func__, [&] {
        float& result = required(ms, "ms");
        result = static_cast<float>(microseconds_between(start, end) / 1e3);
    });
}
