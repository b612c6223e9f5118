#include "frontends/acl/streams.hpp"

#include "frontends/acl/boundary.hpp"
#include "frontends/acl/settings.hpp"

namespace cubesim::acl {
namespace {

struct Event {
    std::optional<DeviceTime> recorded;
};

struct Scheduler {
    Handles<DeviceStream> streams{"stream", ACL_ERROR_INVALID_PARAM, ACL_ERROR_RT_PARAM_INVALID};
    Handles<Event> events{"event", ACL_ERROR_INVALID_PARAM, ACL_ERROR_RT_PARAM_INVALID};
    std::optional<DeviceStream> default_stream;
    std::optional<OverflowMode> overflow;  ///< for the streams created from now on
    DeviceTime host;                       ///< the latest that the host has waited for
    Count last_id = 0;

    OverflowMode overflow_mode() const {
        return settings().platform.soc.is_310p() ? OverflowMode::saturate
                                                 : overflow.value_or(settings().request.values.overflow);
    }
};

Scheduler& scheduler() { return immortal<Scheduler>(); }
Event& event_at(aclrtEvent handle, const char* name = "event") { return *scheduler().events.at(handle, name); }

}  // namespace

DeviceStream& stream_at(aclrtStream handle) {
    Scheduler& all = scheduler();
    if (!all.default_stream) all.default_stream = {0, all.overflow_mode()};
    DeviceStream& stream = handle == nullptr ? *all.default_stream : *all.streams.at(handle, "stream");
    stream.time.join(all.host);
    return stream;
}

void reset_default_stream() {
    scheduler().default_stream.reset();
    scheduler().overflow.reset();
    scheduler().host = {};
}

}  // namespace cubesim::acl

using namespace cubesim::acl;

aclError aclrtSetDeviceSatMode(aclrtFloatOverflowMode mode) {
    return runtime_call(__func__, [&] {
        if (mode != ACL_RT_OVERFLOW_MODE_SATURATION && mode != ACL_RT_OVERFLOW_MODE_INFNAN)
            throw cubesim::InputError("mode must be saturation or inf/NaN");
        scheduler().overflow =
            mode == ACL_RT_OVERFLOW_MODE_SATURATION ? cubesim::OverflowMode::saturate : cubesim::OverflowMode::inf_nan;
    });
}

aclError aclrtGetDeviceSatMode(aclrtFloatOverflowMode* mode) {
    return runtime_call(__func__, [&] {
        required(mode, "mode", ACL_ERROR_INVALID_PARAM) = scheduler().overflow_mode() == cubesim::OverflowMode::saturate
                                                              ? ACL_RT_OVERFLOW_MODE_SATURATION
                                                              : ACL_RT_OVERFLOW_MODE_INFNAN;
    });
}

aclError aclrtCreateStream(aclrtStream* stream) {
    return runtime_call(__func__, [&] {
        aclrtStream& handle = required(stream, "stream", ACL_ERROR_INVALID_PARAM);
        handle = scheduler().streams.add({++scheduler().last_id, scheduler().overflow_mode()});
    });
}

aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t /*priority*/, uint32_t /*flag*/) {
    return aclrtCreateStream(stream);
}

aclError aclrtDestroyStream(aclrtStream stream) {
    return runtime_call(__func__, [&] { scheduler().streams.remove(stream, "stream"); });
}

aclError aclrtSynchronizeStream(aclrtStream stream) {
    return runtime_call(__func__, [&] { scheduler().host.join(stream_at(stream).time); });
}

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t /*timeout*/) {
    return aclrtSynchronizeStream(stream);
}

aclError aclrtSynchronizeDevice() {
    return runtime_call(__func__, [&] {
        scheduler().host.join(stream_at(nullptr).time);
        for (const auto& [handle, stream] : scheduler().streams.all()) scheduler().host.join(stream->time);
    });
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) {
    return runtime_call(__func__,
                        [&] { stream_at(stream).time.join(event_at(event).recorded.value_or(DeviceTime{})); });
}

aclError aclrtCreateEvent(aclrtEvent* event) {
    return runtime_call(__func__, [&] {
        aclrtEvent& handle = required(event, "event", ACL_ERROR_INVALID_PARAM);
        handle = scheduler().events.add({});
    });
}

aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t /*flag*/) { return aclrtCreateEvent(event); }
aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t /*flag*/) { return aclrtCreateEvent(event); }

aclError aclrtDestroyEvent(aclrtEvent event) {
    return runtime_call(__func__, [&] { scheduler().events.remove(event, "event"); });
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
    return runtime_call(__func__, [&] { event_at(event).recorded = stream_at(stream).time; });
}

aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream) {
    return runtime_call(__func__, [&] {
        stream_at(stream);
        event_at(event).recorded.reset();
    });
}

aclError aclrtSynchronizeEvent(aclrtEvent event) {
    return runtime_call(__func__, [&] { scheduler().host.join(event_at(event).recorded.value_or(DeviceTime{})); });
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus* status) {
    return runtime_call(__func__, [&] {
        required(status, "status", ACL_ERROR_INVALID_PARAM) =
            event_at(event).recorded ? ACL_EVENT_RECORDED_STATUS_COMPLETE : ACL_EVENT_RECORDED_STATUS_NOT_READY;
    });
}

aclError aclrtEventElapsedTime(float* ms, aclrtEvent start, aclrtEvent end) {
    return runtime_call(__func__, [&] {
        const auto time_of = [](aclrtEvent event, const char* name) {
            if (!event_at(event, name).recorded)
                throw Failure(ACL_ERROR_RT_PARAM_INVALID, "{} has not been recorded: call aclrtRecordEvent first",
                              name);
            return event_at(event).recorded->microseconds();
        };
        required(ms, "ms", ACL_ERROR_INVALID_PARAM) =
            static_cast<float>((time_of(end, "end") - time_of(start, "start")) / 1e3);
    });
}
