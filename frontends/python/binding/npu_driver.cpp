#include "frontends/python/binding/npu_driver.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <set>
#include <stdexcept>
#include <utility>
#include <vector>

#include "device/events.hpp"
#include "device/runtime.hpp"
#include "device/runtime_lock.hpp"

namespace cubesim::npu {
namespace {

using device::number_of;
using device::range_at;
using device::runtime;
using device::RuntimeLock;

/// As in torch_npu: new streams come from a pool in turn, and blocks are multiples of a granule.
constexpr int pooled_streams = 32;
constexpr Bytes block_granule = 512;

constexpr std::string_view torch_call = "torch";
constexpr std::string_view changed_source =
    "the host changed pinned memory that a copy with non_blocking=True may still have been reading: synchronize the "
    "stream, or an event recorded after the copy, before the memory is written again";

std::atomic<bool> attached = false;
std::atomic<bool> is_capturing_graph = false;
std::atomic<bool> are_uploads_trusted = false;
thread_local int threads_device = 0;
thread_local std::array<int, max_devices> threads_streams{};

struct DeviceState {
    std::map<int, device::Stream> streams;  ///< by number, from their first use on
    int streams_given = 0;
    Bytes peak_bytes = 0;
    Count blocks = 0;
    device::History history;
};

/// All of it needs the RuntimeLock.
struct Devices {
    DeviceState& at(int device) {
        if (device < 0 || device >= max_devices) throw InputError("there is no device npu:{}", device);
        return states[device];
    }

    device::Stream& stream(StreamName name) {
        if (name.number < 0 || name.number > pooled_streams) throw InputError("there is no stream {}", name.number);
        const auto [place, is_new] = at(name.device).streams.try_emplace(name.number);
        if (is_new) place->second = {.id = runtime().order.open_stream(), .device = name.device};
        return place->second;
    }

    device::Stream& current_stream(int device) { return stream(driver().current_stream(device)); }

    std::string_view lasting(std::string_view name) {
        const auto found = names.find(name);
        return found != names.end() ? *found : *names.emplace(name).first;
    }

    void enqueue(device::Stream& stream, std::string_view call, std::span<const Access> accesses) {
        if (is_capturing_graph) return;
        uses.clear();
        for (const auto& [argument, start, bytes, writes] : accesses) {
            uses.push_back({argument, device::Ranges(range_at(number_of(start), bytes)), writes});
            if (const auto race = runtime().order.find_race(stream.id, uses.back())) {
                throw std::runtime_error(fmt::format(
                    "{}: {}: order the streams with wait_stream or wait_event, or synchronize that one first", call,
                    race->conflict));
            }
        }
        runtime().order.enqueue(stream.id, call, uses);
    }

    /// Returns whether an upload's source had changed, which is all that can go wrong as pinned copies end.
    template <class Step>
    static bool finds_changed_source(const Step& step) {
        try {
            step();
            return false;
        } catch (const device::ChangedSource&) {
            return true;
        }
    }

    void settle(const void* pinned, Bytes bytes) {
        source_changed |=
            finds_changed_source([&] { runtime().pinned_copies.settle(range_at(number_of(pinned), bytes)); });
    }

    template <class Wait>
    void host_waits(std::string_view call, const Wait& wait) {
        if (is_capturing_graph)
            throw InputError("{} makes the host wait for the device, which it may not while a graph is captured", call);
        source_changed |= finds_changed_source(wait);
        if (std::exchange(source_changed, false)) throw InputError("{}", changed_source);
    }

    std::string chip;
    Bytes capacity = 0;
    std::array<DeviceState, max_devices> states;
    std::map<const void*, BlockFormat> formats;
    std::set<std::string, std::less<>> names;
    bool source_changed = false;          ///< for the next wait to report
    std::vector<device::MemoryUse> uses;  ///< kept for its capacity
};

Devices& devices() { return device::immortal<Devices>(); }

/// The devices, for as long as the expression lasts.
class Locked {
public:
    Devices* operator->() const { return &devices(); }

private:
    RuntimeLock lock_{torch_call};
};

class RuntimeDriver final : public Driver {
public:
    int device_count() override { return device::visible_devices(); }
    int current_device() override { return threads_device; }
    void set_device(int device) override {
        if (device != threads_device) threads_device = visible(device);
    }
    StreamName current_stream(int device) override {
        return {device, threads_streams[device == threads_device ? device : visible(device)]};
    }
    void set_stream(StreamName stream) override {
        Locked()->stream(stream);
        threads_streams[stream.device] = stream.number;
    }
    StreamName stream_from_pool(int device) override {
        const Locked locked;
        int& given = locked->at(visible(device)).streams_given;
        return {device, given = given % pooled_streams + 1};
    }

    bool claim(int device, std::int64_t bytes) override {
        const Locked locked;
        DeviceState& state = locked->at(device);
        const Bytes in_use = runtime().heap.count_in_use(device, round_up(bytes, block_granule));
        ++state.blocks;
        if (in_use > locked->capacity) return false;
        state.peak_bytes = std::max(state.peak_bytes, in_use);
        return true;
    }
    void release(int device, const void* start, std::int64_t bytes) noexcept override {
        const Locked locked;
        DeviceState& state = locked->states[device];
        runtime().heap.count_in_use(device, -round_up(bytes, block_granule));
        --state.blocks;
        if (start == nullptr) return;
        runtime().order.forget(range_at(number_of(start), bytes));
        state.history.forget({static_cast<const std::byte*>(start), static_cast<std::size_t>(bytes)});
        locked->formats.erase(start);
    }
    MemoryCounts memory(int device) override {
        const Locked locked;
        const DeviceState& state = locked->at(visible(device));
        return {locked->capacity, runtime().heap.bytes_in_use(device), state.peak_bytes, state.blocks};
    }
    void reset_peak(int device) override {
        const Locked locked;
        locked->at(visible(device)).peak_bytes = runtime().heap.bytes_in_use(device);
    }
    void copy_format(const void* from, const void* to) override {
        const Locked locked;
        if (const auto found = locked->formats.find(from); found != locked->formats.end())
            locked->formats[to] = found->second;
    }

    void* allocate_pinned(std::size_t bytes) override {
        const Locked locked;
        return runtime().heap.allocate(std::nullopt, bytes, 0, locked->capacity);
    }
    void free_pinned(void* start) noexcept override {
        const Locked locked;
        const device::Allocation& allocation = *runtime().heap.find(start, "pinned memory");
        locked->settle(start, allocation.requested);
        runtime().release(allocation);
    }
    bool is_pinned(const void* address) override {
        const Locked locked;
        const device::Allocation* allocation = runtime().heap.find(address, "a tensor");
        return allocation != nullptr && !allocation->device;
    }

    std::string_view lasting(std::string_view name) override { return Locked()->lasting(name); }
    void enqueue(int device, std::string_view call, std::span<const Access> accesses) override {
        const Locked locked;
        locked->enqueue(locked->current_stream(device), call, accesses);
    }
    void uploads(int device, std::span<const std::byte> pinned) override {
        if (is_capturing_graph) return;
        const Locked locked;
        locked->settle(pinned.data(), std::ssize(pinned));
        if (are_uploads_trusted) return;
        runtime().pinned_copies.expect_unchanged(range_at(number_of(pinned.data()), std::ssize(pinned)),
                                                 runtime().order.end_of(locked->current_stream(device).id));
    }
    void downloads(int device, std::byte* pinned, std::span<const std::byte> bytes) override {
        if (is_capturing_graph) return;
        const Locked locked;
        locked->settle(pinned, std::ssize(bytes));
        runtime().pinned_copies.deliver_later(nullptr, number_of(pinned), {bytes.begin(), bytes.end()},
                                              runtime().order.end_of(locked->current_stream(device).id));
    }

    void wait_for_stream(StreamName stream, std::string_view call) override {
        const Locked locked;
        locked->host_waits(call, [&] { runtime().wait_for(locked->stream(stream)); });
    }
    void wait_for_device(int device) override {
        const Locked locked;
        locked->host_waits("synchronize", [&] {
            for (auto& [number, stream] : locked->at(visible(device)).streams) runtime().wait_for(stream);
        });
    }
    void stream_waits_for_stream(StreamName waiting, StreamName awaited) override {
        const Locked locked;
        runtime().stream_waits(locked->stream(waiting), runtime().end_of(locked->stream(awaited)));
    }

    void* create_event(int device, bool keeps_time) override {
        const Locked locked;
        return runtime().events.add({.keeps_time = keeps_time, .resets_itself = true, .device = device});
    }
    // NOLINTNEXTLINE(bugprone-exception-escape): torch passes only an event that create_event() gave it
    void destroy_event(void* event) noexcept override {
        const Locked locked;
        runtime().events.remove(event, "event");
    }
    void record_event(void* event, StreamName stream) override {
        const Locked locked;
        device::record_event(locked->stream(stream), event);
    }
    void stream_waits_for_event(StreamName stream, void* event) override {
        const Locked locked;
        device::stream_waits_for_event(locked->stream(stream), event);
    }
    void wait_for_event(void* event) override {
        Locked()->host_waits("Event.synchronize", [&] { device::wait_for_event(event); });
    }
    /// torch_npu waits for both events itself.
    double milliseconds_between(void* start, void* end) override {
        wait_for_event(start);
        wait_for_event(end);
        const Locked locked;
        return device::microseconds_between(start, end) / 1e3;
    }

    bool is_capturing() override { return is_capturing_graph; }

private:
    int visible(int device) {
        if (const int count = device_count(); device < 0 || device >= count)
            throw InputError("there is no device npu:{}: there are {}, numbered from 0", device, count);
        return device;
    }
};

}  // namespace

Driver& driver() { return device::immortal<RuntimeDriver>(); }

void attach() {
    const Locked locked;
    attached = true;
}

bool is_attached() { return attached; }

void choose_chip(const Soc& soc) {
    const Locked locked;
    locked->capacity = soc.memory_bytes;
    if (std::exchange(locked->chip, soc.name) == soc.name) return;
    for (DeviceState& state : locked->states) state.history = {};
}

void set_capturing(bool capturing) { is_capturing_graph = capturing; }

void trust_uploads() { are_uploads_trusted = true; }

std::optional<BlockFormat> format_at(const void* block) {
    if (!attached) return std::nullopt;
    const Locked locked;
    const auto found = locked->formats.find(block);
    return found == locked->formats.end() ? std::nullopt : std::optional(found->second);
}

void set_format(const void* block, BlockFormat format) {
    if (block != nullptr) Locked()->formats[block] = std::move(format);
}

void launch_on_device(int device, device::Session& session, const std::shared_ptr<device::PlannedCall>& call,
                      const Tensors& inputs, const Tensors& launched) {
    if (is_capturing_graph) return;  // a captured launch takes its time when it is replayed
    std::vector<Access> accesses;
    const auto add = [&](std::string_view name, const Tensor& tensor, bool writes) {
        if (!tensor) return;
        const std::byte* const whole = tensor.bytes.data();
        for (const std::byte* start : tensor.members.empty() ? std::span(&whole, 1) : std::span(tensor.members))
            accesses.push_back({devices().lasting(name), start, std::ssize(tensor.bytes), writes});
    };
    for (const auto& [name, tensor] : inputs) add(name, tensor, false);
    for (const TensorUse& use : call->plan->uses) {
        if (use.slot.is_output() || use.is_overwritten) add(use.slot.name, launched[use.slot], true);
    }
    device::Stream& stream = devices().current_stream(device);
    devices().enqueue(stream, call->plan->operator_name, accesses);
    runtime().enqueue(stream, {});
    stream.time = session.launch(call, launched, devices().at(device).history, runtime().clock, stream.time, stream.id);
}

void launch_on_host(device::Session& session, const std::shared_ptr<device::PlannedCall>& call, const Tensors& launched,
                    device::History& history) {
    device::Runtime& state = runtime();
    if (!attached) return state.launch_from_host(session, call, launched, history);
    device::Stream& stream = devices().current_stream(threads_device);
    state.end_of_host_launches = state.clock.later_of(state.end_of_host_launches, stream.time);
    state.launch_from_host(session, call, launched, history);
    stream.time = state.end_of_host_launches;
}

}  // namespace cubesim::npu
