// What a process has on its devices, and the rules on who may use what. A context belongs to a device, a stream or an
// event to a context, and memory to a device; each goes when its owner does. All devices have the same chip.
// Every call needs a RuntimeLock, and throws InputError for a mistake.
#pragma once

#include "device/history.hpp"
#include "device/memory/contents.hpp"
#include "device/memory/pinned_copies.hpp"
#include "device/session.hpp"

namespace cubesim::device {

struct Stream {
    StreamId id = 0;
    Handle context = nullptr;
    DeviceId device = 0;
    OverflowMode overflow = OverflowMode::inf_nan;
    Instant time;                      ///< when its work so far ends
    std::optional<std::string> fault;  ///< for the next wait to report
};

/// A point in a stream's work.
struct StreamMark {
    Frontier frontier;
    Instant time;
};

struct Event {
    bool keeps_time = true;
    bool orders_streams = true;
    bool resets_itself = false;  ///< at each record; until the first it counts as complete
    Handle context = nullptr;
    DeviceId device = 0;
    std::optional<StreamMark> recorded;
    ClockWatch watch;
};

struct Context {
    DeviceId device = 0;
    Handle default_stream = nullptr;  ///< made at its first use
};

DeviceId visible_devices();
void require_visible(DeviceId device);

class Runtime {
public:
    /// These two count. The last reset, or one that is forced, destroys the device's default context.
    void set_device(DeviceId device);
    void reset_device(DeviceId device, bool forced);

    /// The calling thread's. Null if it has none, or if that has been destroyed.
    Handle current_context();
    /// The same, for a call that needs one.
    Context& context();
    void make_current(Handle context);
    /// With its streams and events, and with the device's memory if it is the last context there.
    void destroy_context(Handle context);
    /// Destroys every context, and starts the streams' time from 0.
    void restart();

    Handle create_stream();
    /// Null is the default stream of the thread's context. Only `any_stream` gives one of another context.
    Stream& stream(Handle handle);
    Stream& any_stream(Handle handle);
    void destroy_stream(Handle handle);

    /// Adds a task of the current call, which starts after the thread's last wait.
    void enqueue(Stream& stream, std::span<const MemoryUse> uses);
    StreamMark end_of(const Stream& stream) const { return {order.end_of(stream.id), stream.time}; }
    void stream_waits(Stream& stream, const StreamMark& mark);
    /// Gives its time to a launch on the host's own memory, which has ended when its call returns.
    void launch_from_host(Session& launcher, const std::shared_ptr<PlannedCall>& call, const Tensors& tensors,
                          History& history);

    /// These also throw for a mistake that shows only now.
    void wait_for(const StreamMark& mark);
    void wait_for(Stream& stream);
    void wait_for_device();

    void release(const Allocation& allocation);

    /// The settings of streams and memory. A front end supplies it before it makes any.
    std::optional<Session> session;
    std::optional<DeviceId> default_device;  ///< which a thread without a context takes
    std::optional<OverflowMode> overflow;    ///< for the streams created from now on, on any device
    Handles<Context> contexts{"context", status::bad_argument, status::no_context};
    Handles<Stream> streams{"stream", status::bad_argument, status::stale_handle};
    Handles<Event> events{"event", status::bad_argument, status::stale_handle};
    WorkOrder order;
    Heap heap;
    Contents contents;
    PinnedCopies pinned_copies;
    Clock clock;
    Instant end_of_host_launches;
    std::map<DeviceId, History> histories;

private:
    struct Device {
        Handle default_context = nullptr;
        Count users = 0;
    };

    Instant& thread_time();
    void skip_unobservable_time();

    std::map<DeviceId, Device> devices_;
    std::map<Count, Instant> thread_times_;  ///< the end of each thread's last wait
    Instant last_wait_;                      ///< of any thread, which is where a new thread starts
};

/// The one that all front ends of this process share.
Runtime& runtime();

}  // namespace cubesim::device
