#include "frontends/acl/runtime/runtime.hpp"

#include <algorithm>
#include <utility>

#include "frontends/acl/session.hpp"

namespace cubesim::acl {
namespace {

// Nothing with a destructor, since programs call us from their own.
thread_local aclrtContext threads_context = nullptr;
thread_local Count thread_number = 0;

}  // namespace

aclrtContext Runtime::current_context() {
    if (!contexts.all().contains(threads_context) && default_device) {
        if (devices[*default_device].users == 0) use_device(*default_device);
        make_current(devices[*default_device].default_context);
    }
    return contexts.all().contains(threads_context) ? threads_context : nullptr;
}

void Runtime::use_device(DeviceId id) {
    Device& device = devices[id];
    if (device.users++ == 0) device.default_context = contexts.add({id});
    make_current(device.default_context);
}

void Runtime::make_current(aclrtContext context) {
    contexts.at(context, "context");
    threads_context = context;
}

DeviceContext& Runtime::context() {
    if (current_context() != nullptr) return *contexts.all().at(threads_context);
    if (threads_context == nullptr) {
        throw Fault(ACL_ERROR_RT_CONTEXT_NULL,
                    "this thread has no context: call aclrtSetDevice or aclrtSetCurrentContext on it first");
    }
    throw Fault(ACL_ERROR_RT_CONTEXT_NULL,
                "this thread's context went with aclrtResetDevice, aclrtDestroyContext or a new aclInit: make this "
                "call before that, or call aclrtSetDevice again");
}

void Runtime::require_open() {
    context();
    if (is_finalised)
        throw Fault(ACL_ERROR_RT_CONTEXT_NULL, "aclFinalize has been called: call aclInit and aclrtSetDevice again");
}

void Runtime::destroy_context(aclrtContext context) {
    const DeviceId device = contexts.at(context, "context")->device;
    contexts.remove(context, "context");
    events.remove_if([&](const DeviceEvent& event) { return event.context == context; });
    streams.remove_if([&](const DeviceStream& stream) {
        if (stream.context != context) return false;
        order.host_waits(order.end_of(stream.id));
        order.close_stream(stream.id);
        return true;
    });
    if (devices[device].default_context == context) devices[device] = {};
    if (std::ranges::none_of(contexts.all(), [&](const auto& entry) { return entry.second->device == device; })) {
        for (const Allocation* allocation : heap.allocations_on(device)) release(*allocation);
    }
    pinned_copies.settle_awaited(order);
}

void Runtime::destroy_all_contexts() {
    while (!contexts.all().empty()) destroy_context(contexts.all().begin()->first);
    devices.clear();
    thread_times_.clear();
    last_wait_ = {};
    overflow.reset();
    clock.skip_unless_watched();
}

aclrtStream Runtime::create_stream() {
    const DeviceId device = context().device;
    return streams.add({order.open_stream(), threads_context, device, session().overflow_mode(overflow)});
}

DeviceStream& Runtime::any_stream(aclrtStream handle) {
    DeviceContext& own = context();
    if (handle == nullptr && own.default_stream == nullptr) own.default_stream = create_stream();
    return *streams.at(handle == nullptr ? own.default_stream : handle, "stream");
}

DeviceStream& Runtime::stream(aclrtStream handle) {
    DeviceStream& found = any_stream(handle);
    if (found.context != threads_context) {
        throw Fault(ACL_ERROR_RT_STREAM_CONTEXT,
                    "stream belongs to another context, on device {}, than this thread's, on device {}: switch to it "
                    "with aclrtSetDevice or aclrtSetCurrentContext",
                    found.device, context().device);
    }
    return found;
}

void Runtime::destroy_stream(aclrtStream handle) {
    context();
    streams.at(handle, "stream");
    DeviceStream ended = stream(handle);
    streams.remove(handle, "stream");
    wait_for(ended);
    order.close_stream(ended.id);
}

void Runtime::enqueue(DeviceStream& stream, std::span<const MemoryUse> uses) {
    order.enqueue(stream.id, current_call(), uses);
    stream.time = clock.later_of(stream.time, thread_time());
}

void Runtime::wait_for(const StreamMark& mark) {
    Instant& own = thread_time();
    last_wait_ = own = clock.later_of(own, mark.time);
    order.host_waits(mark.frontier);
    // All later work starts from this instant, so no time that a later event gives depends on how it was reached.
    if (thread_times_.size() == 1 && order.is_idle()) clock.skip_unless_watched();
    pinned_copies.settle_awaited(order);
}

void Runtime::wait_for(DeviceStream& stream) {
    wait_for(end_of(stream));
    if (const auto fault = std::exchange(stream.fault, std::nullopt))
        throw Fault(ACL_ERROR_RT_AICORE_EXCEPTION, "{}", *fault);
}

void Runtime::free(const Allocation& allocation, std::string_view name) {
    if (const auto race = order.find_race(std::nullopt, {name, Ranges(allocation.range()), true})) {
        // Few programs look at the status of a free.
        for (const auto& [handle, stream] : streams.all()) {
            if (stream->id == race->stream)
                stream->fault = fmt::format("{} came too soon: {}", current_call(), race->message);
        }
        throw Fault("{}", race->message);
    }
    release(allocation);
}

void Runtime::release(const Allocation& allocation) {
    order.forget(allocation.range());
    contents.set(Ranges(allocation.range()), Content::unwritten);
    heap.release(allocation);
}

Instant& Runtime::thread_time() {
    static Count threads = 0;
    if (thread_number == 0) thread_number = ++threads;
    return thread_times_.try_emplace(thread_number, last_wait_).first->second;
}

}  // namespace cubesim::acl
