#include "device/runtime.hpp"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "device/runtime_lock.hpp"

namespace cubesim::device {
namespace {

/// As in an Atlas 800 server.
constexpr DeviceId installed_devices = 8;

// Nothing with a destructor, since programs call us from their own.
thread_local Handle threads_context = nullptr;
thread_local Count thread_number = 0;

}  // namespace

Runtime& runtime() { return immortal<Runtime>(); }

Handle new_handle() {
    // Far from any address that a program could have.
    static std::uintptr_t last = std::uintptr_t{0xAC1} << 48;
    return reinterpret_cast<void*>(last += alignof(std::max_align_t));  // NOLINT(performance-no-int-to-ptr)
}

/// The list counts up to its first entry that names no further device.
DeviceId visible_devices() {
    const char* list = std::getenv("ASCEND_RT_VISIBLE_DEVICES");
    if (list == nullptr || *list == '\0') return installed_devices;
    std::set<char> seen;
    for (const std::string_view id : split(list, ',')) {
        if (id.size() != 1 || id[0] < '0' || id[0] >= '0' + installed_devices || !seen.insert(id[0]).second) break;
    }
    return static_cast<DeviceId>(seen.size());
}

void require_visible(DeviceId device) {
    if (const DeviceId count = visible_devices(); device < 0 || device >= count) {
        throw DeviceError(status::no_such_device, "deviceId is {}, but there are {} devices{}, numbered from 0", device,
                          count, count < installed_devices ? " in ASCEND_RT_VISIBLE_DEVICES" : "");
    }
}

void Runtime::set_device(DeviceId device) {
    require_visible(device);
    if (devices_[device].users++ == 0) devices_[device].default_context = contexts.add({device});
    make_current(devices_[device].default_context);
}

void Runtime::reset_device(DeviceId device, bool forced) {
    require_visible(device);
    if (devices_[device].users == 0)
        throw DeviceError(status::never_set, "device {} is not set: reset it once for each aclrtSetDevice", device);
    if (forced || --devices_[device].users == 0) destroy_context(std::exchange(devices_[device], {}).default_context);
}

Handle Runtime::current_context() {
    if (!contexts.all().contains(threads_context) && default_device) {
        if (devices_[*default_device].users == 0) set_device(*default_device);
        make_current(devices_[*default_device].default_context);
    }
    return contexts.all().contains(threads_context) ? threads_context : nullptr;
}

void Runtime::make_current(Handle context) {
    contexts.at(context, "context");
    threads_context = context;
}

Context& Runtime::context() {
    if (current_context() != nullptr) return *contexts.all().at(threads_context);
    if (threads_context == nullptr) {
        throw DeviceError(status::no_context,
                          "this thread has no context: call aclrtSetDevice or aclrtSetCurrentContext on it first");
    }
    throw DeviceError(
        status::no_context,
        "this thread's context went with aclrtResetDevice, aclrtDestroyContext or a new aclInit: make this "
        "call before that, or call aclrtSetDevice again");
}

void Runtime::destroy_context(Handle context) {
    const DeviceId device = contexts.at(context, "context")->device;
    if (devices_[device].default_context == context)
        throw InputError("a device's default context cannot be destroyed: call aclrtResetDevice");
    contexts.remove(context, "context");
    events.remove_if([&](const Event& event) { return event.context == context; });
    streams.remove_if([&](const Stream& stream) {
        if (stream.context != context) return false;
        order.host_waits(order.end_of(stream.id));
        order.close_stream(stream.id);
        return true;
    });
    if (std::ranges::none_of(contexts.all(), [&](const auto& entry) { return entry.second->device == device; })) {
        for (const Allocation* allocation : heap.allocations_on(device)) release(*allocation);
    }
    pinned_copies.settle_awaited(order);
}

void Runtime::restart() {
    devices_.clear();
    while (!contexts.all().empty()) destroy_context(contexts.all().begin()->first);
    thread_times_.clear();
    histories.clear();
    last_wait_ = {};
    overflow.reset();
    clock.skip_unless_watched();
}

Handle Runtime::create_stream() {
    const DeviceId device = context().device;
    return streams.add({order.open_stream(), threads_context, device, session->overflow_mode(overflow)});
}

Stream& Runtime::any_stream(Handle handle) {
    Context& own = context();
    if (handle == nullptr && own.default_stream == nullptr) own.default_stream = create_stream();
    return *streams.at(handle == nullptr ? own.default_stream : handle, "stream");
}

Stream& Runtime::stream(Handle handle) {
    Stream& found = any_stream(handle);
    if (found.context != threads_context) {
        throw DeviceError(
            status::wrong_context,
            "stream belongs to another context, on device {}, than this thread's, on device {}: switch to it "
            "with aclrtSetDevice or aclrtSetCurrentContext",
            found.device, context().device);
    }
    return found;
}

void Runtime::destroy_stream(Handle handle) {
    context();
    streams.at(handle, "stream");
    Stream ended = stream(handle);
    streams.remove(handle, "stream");
    wait_for(ended);
    order.close_stream(ended.id);
}

void Runtime::enqueue(Stream& stream, std::span<const MemoryUse> uses) {
    order.enqueue(stream.id, current_call(), uses);
    stream.time = clock.later_of(stream.time, thread_time());
}

void Runtime::stream_waits(Stream& stream, const StreamMark& mark) {
    order.stream_waits(stream.id, mark.frontier);
    stream.time = clock.later_of(stream.time, mark.time);
}

void Runtime::launch_from_host(Session& launcher, const std::shared_ptr<PlannedCall>& call, const Tensors& tensors,
                               History& history) {
    end_of_host_launches = launcher.launch(call, tensors, history, clock, end_of_host_launches, 0);
    skip_unobservable_time();
}

void Runtime::wait_for(const StreamMark& mark) {
    Instant& own = thread_time();
    last_wait_ = own = clock.later_of(own, mark.time);
    order.host_waits(mark.frontier);
    skip_unobservable_time();
    pinned_copies.settle_awaited(order);
}

void Runtime::wait_for(Stream& stream) {
    wait_for(end_of(stream));
    if (const auto fault = std::exchange(stream.fault, std::nullopt))
        throw DeviceError(status::task_failed, "{}", *fault);
}

void Runtime::wait_for_device() {
    const DeviceId device = context().device;
    for (const auto& [handle, stream] : streams.all()) {
        if (stream->device == device) wait_for(*stream);
    }
}

void Runtime::release(const Allocation& allocation) {
    order.forget(allocation.range());
    contents.set(Ranges(allocation.range()), Content::unwritten);
    if (allocation.device) histories[*allocation.device].forget(allocation.device_bytes.span());
    heap.release(allocation);
}

/// If all later work starts from one instant, no time that a later event gives depends on how that was reached.
void Runtime::skip_unobservable_time() {
    if (thread_times_.size() <= 1 && order.is_idle()) clock.skip_unless_watched();
}

Instant& Runtime::thread_time() {
    static Count threads = 0;
    if (thread_number == 0) thread_number = ++threads;
    return thread_times_.try_emplace(thread_number, last_wait_).first->second;
}

}  // namespace cubesim::device
