// The calls on events.
#include "frontends/acl/runtime/runtime.hpp"

namespace cubesim::acl {
namespace {

aclError create_event(const char* function, aclrtEvent* event, std::uint32_t flags, bool resets_itself = false) {
    return context_call(function, [&](Runtime& state) {
        aclrtEvent& handle = required(event, "event", ACL_ERROR_INVALID_PARAM);
        handle = state.events.add({state.current_context(), state.context().device, (flags & ACL_EVENT_TIME_LINE) != 0,
                                   (flags & ACL_EVENT_SYNC) != 0, resets_itself});
    });
}

DeviceEvent& event_on(const DeviceStream& stream, aclrtEvent handle) {
    DeviceEvent& event = *runtime().events.at(handle, "event");
    if (event.device != stream.device) {
        throw Fault(ACL_ERROR_RT_STREAM_CONTEXT,
                    "event belongs to device {} and stream to device {}: create the event on the stream's device",
                    event.device, stream.device);
    }
    return event;
}

void require_sync_flag(const DeviceEvent& event) {
    if (!event.orders_streams)
        throw Fault(ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "event cannot order streams: create it with ACL_EVENT_SYNC");
}

Instant time_stamp(aclrtEvent handle, const char* name) {
    const DeviceEvent& event = *runtime().events.at(handle, name);
    if (!event.recorded)
        throw Fault(ACL_ERROR_RT_INTERNAL_ERROR, "{} has not been recorded: call aclrtRecordEvent first", name);
    if (!event.keeps_time) {
        throw Fault(ACL_ERROR_RT_EVENT_TIMESTAMP_INVALID, "{} keeps no time: create it with ACL_EVENT_TIME_LINE", name);
    }
    if (!runtime().order.host_has_waited(event.recorded->frontier)) {
        throw Fault(ACL_ERROR_RT_EVENT_TIMESTAMP_INVALID,
                    "{} may not have been reached yet: call aclrtSynchronizeEvent or aclrtSynchronizeStream first",
                    name);
    }
    return event.recorded->time;
}

}  // namespace
}  // namespace cubesim::acl

using namespace cubesim::acl;

aclError aclrtCreateEvent(aclrtEvent* event) {
    return create_event(__func__, event, ACL_EVENT_TIME_LINE | ACL_EVENT_SYNC);
}
aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t flag) { return create_event(__func__, event, flag); }
aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t flag) {
    return create_event(__func__, event, flag, true);
}

aclError aclrtDestroyEvent(aclrtEvent event) {
    return handle_call(__func__, [&](Runtime& state) { state.events.remove(event, "event"); });
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream handle) {
    return context_call(__func__, [&](Runtime& state) {
        DeviceStream& stream = state.stream(handle);
        DeviceEvent& recording = event_on(stream, event);
        state.enqueue(stream, {});
        recording.recorded = state.end_of(stream);
        if (recording.keeps_time) recording.watch = state.clock.watch();
    });
}

aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream) {
    return context_call(__func__, [&](Runtime& state) {
        DeviceEvent& reset = event_on(state.stream(stream), event);
        if (reset.resets_itself)
            throw Fault(ACL_ERROR_RT_FEATURE_NOT_SUPPORT,
                        "an event from aclrtCreateEventExWithFlag takes no reset: just record it again");
        require_sync_flag(reset);
        reset.recorded.reset();
    });
}

aclError aclrtStreamWaitEvent(aclrtStream handle, aclrtEvent event) {
    return context_call(__func__, [&](Runtime& state) {
        DeviceStream& stream = state.stream(handle);
        const DeviceEvent& awaited = *state.events.at(event, "event");
        require_sync_flag(awaited);
        const std::optional<StreamMark>& mark = awaited.recorded;
        if (!mark) return;
        state.order.stream_waits(stream.id, mark->frontier);
        stream.time = state.clock.later_of(stream.time, mark->time);
    });
}

aclError aclrtSynchronizeEvent(aclrtEvent event) {
    return handle_call(__func__, [&](Runtime& state) {
        if (const auto& mark = state.events.at(event, "event")->recorded) state.wait_for(*mark);
    });
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus* status) {
    return handle_call(__func__, [&](Runtime& state) {
        const DeviceEvent& asked = *state.events.at(event, "event");
        const std::optional<StreamMark>& mark = asked.recorded;
        required(status, "status", ACL_ERROR_INVALID_PARAM) =
            mark || asked.resets_itself ? ACL_EVENT_RECORDED_STATUS_COMPLETE : ACL_EVENT_RECORDED_STATUS_NOT_READY;
        // A program that has seen it complete has waited for it.
        if (mark) state.wait_for(*mark);
    });
}

aclError aclrtEventElapsedTime(float* ms, aclrtEvent start, aclrtEvent end) {
    return handle_call(__func__, [&](Runtime& state) {
        float& result = required(ms, "ms", ACL_ERROR_INVALID_PARAM);
        const cubesim::Instant from = time_stamp(start, "start");
        result = static_cast<float>(state.clock.microseconds_between(from, time_stamp(end, "end")) / 1e3);
    });
}
