// Events order streams, tell the host how far a stream has come, and read the clock.
#pragma once

#include "device/runtime.hpp"

namespace cubesim::device {

/// In the thread's context.
Handle create_event(Event event);
void record_event(Stream& stream, Handle event);
void reset_event(const Stream& stream, Handle event);
void stream_waits_for_event(Stream& stream, Handle event);
/// Returns whether it is complete, which one that was never recorded may not be.
bool wait_for_event(Handle event);
double microseconds_between(Handle start, Handle end);

}  // namespace cubesim::device
