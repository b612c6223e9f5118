#include "device/events.hpp"

namespace cubesim::device {
namespace {

Event& event_on(const Stream& stream, Handle handle) {
    Event& event = *runtime().events.at(handle, "event");
    if (event.device != stream.device) {
        throw DeviceError(status::wrong_context,
                          "event belongs to device {} and stream to device {}: create the event on the stream's device",
                          event.device, stream.device);
    }
    return event;
}

void require_sync_flag(const Event& event) {
    if (!event.orders_streams)
        throw DeviceError(status::unsupported, "event cannot order streams: create it with ACL_EVENT_SYNC");
}

Instant time_stamp(Handle handle, const char* name) {
    const Event& event = *runtime().events.at(handle, name);
    if (!event.recorded)
        throw DeviceError(status::never_recorded, "{} has not been recorded: call aclrtRecordEvent first", name);
    if (!event.keeps_time) {
        throw DeviceError(status::no_time_stamp, "{} keeps no time: create it with ACL_EVENT_TIME_LINE", name);
    }
    if (!runtime().order.host_has_waited(event.recorded->frontier)) {
        throw DeviceError(
            status::no_time_stamp,
            "{} may not have been reached yet: call aclrtSynchronizeEvent or aclrtSynchronizeStream first", name);
    }
    return event.recorded->time;
}

}  // namespace

Handle create_event(Event event) {
    event.device = runtime().context().device;
    event.context = runtime().current_context();
    return runtime().events.add(std::move(event));
}

void record_event(Stream& stream, Handle event) {
    Event& recording = event_on(stream, event);
    runtime().enqueue(stream, {});
    recording.recorded = runtime().end_of(stream);
    if (recording.keeps_time) recording.watch = runtime().clock.watch();
}

void reset_event(const Stream& stream, Handle event) {
    Event& reset = event_on(stream, event);
    if (reset.resets_itself)
        throw DeviceError(status::unsupported,
                          "an event from aclrtCreateEventExWithFlag takes no reset: record it again");
    require_sync_flag(reset);
    reset.recorded.reset();
}

void stream_waits_for_event(Stream& stream, Handle event) {
    const Event& awaited = *runtime().events.at(event, "event");
    require_sync_flag(awaited);
    if (awaited.recorded) runtime().stream_waits(stream, *awaited.recorded);
}

bool wait_for_event(Handle event) {
    const Event& awaited = *runtime().events.at(event, "event");
    if (awaited.recorded) runtime().wait_for(*awaited.recorded);
    return awaited.recorded || awaited.resets_itself;
}

double microseconds_between(Handle start, Handle end) {
    const Instant from = time_stamp(start, "start");
    return runtime().clock.microseconds_between(from, time_stamp(end, "end"));
}

}  // namespace cubesim::device
