// What a process has on its devices, and the rules on who may use what. A context belongs to a device, a stream or an
// event to a context, and memory to a device; each goes when its owner does.
#pragma once

#include "base/numbers/floats.hpp"
#include "frontends/acl/boundary.hpp"
#include "frontends/acl/runtime/contents.hpp"
#include "frontends/acl/runtime/pinned_copies.hpp"
#include "studies/device/clock.hpp"

namespace cubesim::acl {

struct DeviceStream {
    StreamId id = 0;
    aclrtContext context = nullptr;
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

struct DeviceEvent {
    aclrtContext context = nullptr;
    DeviceId device = 0;
    bool keeps_time = true;
    bool orders_streams = true;
    bool resets_itself = false;  ///< at each record; until the first it counts as complete
    std::optional<StreamMark> recorded;
    ClockWatch watch;
};

struct DeviceContext {
    DeviceId device = 0;
    aclrtStream default_stream = nullptr;  ///< made at its first use
};

struct Device {
    aclrtContext default_context = nullptr;
    Count users = 0;  ///< aclrtSetDevice counts up and aclrtResetDevice down
};

class Runtime {
public:
    /// The calling thread's. Null if it has none, or if that has been destroyed.
    aclrtContext current_context();
    void use_device(DeviceId id);
    void make_current(aclrtContext context);
    /// The same, for a call that needs one. Throws Fault.
    DeviceContext& context();
    /// Throws Fault unless the thread has a context that takes new work.
    void require_open();

    /// With its streams and events, and with the device's memory if it is the last context there.
    void destroy_context(aclrtContext context);
    void destroy_all_contexts();

    aclrtStream create_stream();
    /// Null is the context's default stream. Throws Fault unless it belongs to the thread's context.
    DeviceStream& stream(aclrtStream handle);
    /// The same, of any context.
    DeviceStream& any_stream(aclrtStream handle);
    void destroy_stream(aclrtStream handle);

    /// Adds a task of the current call, which starts after the thread's last wait.
    void enqueue(DeviceStream& stream, std::span<const MemoryUse> uses);
    StreamMark end_of(const DeviceStream& stream) const { return {order.end_of(stream.id), stream.time}; }

    /// These throw Fault for a mistake that shows only now.
    void wait_for(const StreamMark& mark);
    void wait_for(DeviceStream& stream);

    /// Throws Fault if a task may still use it, and so does the next wait for that task's stream.
    void free(const Allocation& allocation, std::string_view name);

    Handles<DeviceContext> contexts{"context", ACL_ERROR_INVALID_PARAM, ACL_ERROR_RT_CONTEXT_NULL};
    Handles<DeviceStream> streams{"stream", ACL_ERROR_INVALID_PARAM, ACL_ERROR_RT_PARAM_INVALID};
    Handles<DeviceEvent> events{"event", ACL_ERROR_INVALID_PARAM, ACL_ERROR_RT_PARAM_INVALID};
    std::map<DeviceId, Device> devices;
    std::optional<DeviceId> default_device;  ///< which a thread without a context takes
    std::optional<OverflowMode> overflow;    ///< for the streams created from now on, on any device
    bool is_finalised = false;               ///< so the program may only wait and clean up
    WorkOrder order;
    Heap heap;
    Contents contents;
    PinnedCopies pinned_copies;
    DeviceClock clock;

private:
    Instant& thread_time();
    void release(const Allocation& allocation);

    std::map<Count, Instant> thread_times_;  ///< the end of each thread's last wait
    Instant last_wait_;                      ///< of any thread, which is where a new thread starts
};

inline Runtime& runtime() { return immortal<Runtime>(); }

/// A call that goes by its handles and pointers, and so needs no context unless it asks for one.
inline aclError handle_call(const char* function, const std::function<void(Runtime&)>& body) noexcept {
    return guarded(function, ACL_ERROR_RT_PARAM_INVALID, [&] { body(runtime()); });
}

/// A call that starts new work in the thread's context.
inline aclError context_call(const char* function, const std::function<void(Runtime&)>& body) noexcept {
    return handle_call(function, [&](Runtime& state) {
        state.require_open();
        body(state);
    });
}

}  // namespace cubesim::acl
