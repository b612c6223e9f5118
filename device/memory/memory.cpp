#include "device/memory/memory.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "device/runtime_lock.hpp"

namespace cubesim::device {
namespace {

constexpr std::size_t max_copied_bytes = std::size_t{1} << 48;

/// One end of a copy.
struct CopyEnd {
    const char* name;
    Range range;
    Allocation* allocation;  ///< null for ordinary host memory, which cannot be checked

    bool on_device() const { return allocation != nullptr && allocation->device; }
    bool is_pinned() const { return allocation != nullptr && !allocation->device; }
    std::span<std::byte> bytes() const {
        return {allocation != nullptr ? allocation->bytes_at(range.lower()) : pointer_to(range.lower()),
                static_cast<std::size_t>(bytes_in(range))};
    }
};

CopyEnd copy_end(const void* pointer, std::size_t count, const char* name) {
    if (pointer == nullptr) throw DeviceError(status::bad_argument, "{} is required, but is null", name);
    const auto bytes = static_cast<Bytes>(std::min(count, max_copied_bytes));
    Allocation* allocation = runtime().heap.find(pointer, name);
    if (allocation != nullptr) allocation->require_room(number_of(pointer), bytes, name);
    return {name, range_at(number_of(pointer), bytes), allocation};
}

/// Takes the task's place in the order of work, which with no stream is now. The last end is the one that is written.
void take_turn(Stream* stream, std::span<const CopyEnd> ends) {
    Runtime& state = runtime();
    std::vector<MemoryUse> uses;
    for (const CopyEnd& end : ends) {
        if (end.allocation != nullptr) uses.push_back({end.name, Ranges(end.range), &end == &ends.back()});
    }
    state.order.require_no_race(stream != nullptr ? std::optional(stream->id) : std::nullopt, uses);
    if (stream != nullptr) state.enqueue(*stream, uses);
    for (const CopyEnd& end : ends) {
        if (end.is_pinned()) state.pinned_copies.settle(end.range);
    }
    if (ends.back().on_device()) ends.back().allocation->is_from_launch = false;
}

void write_to(const CopyEnd& dst, const Stream* stream, const std::function<void(std::span<std::byte>)>& write) {
    if (stream == nullptr || !dst.is_pinned()) return write(dst.bytes());
    std::vector<std::byte> arriving(dst.bytes().size());
    write(arriving);
    runtime().pinned_copies.deliver_later(dst.allocation, dst.range.lower(), std::move(arriving),
                                          runtime().order.end_of(stream->id));
}

}  // namespace

void* allocate_memory(Side side, std::size_t size, Bytes padding) {
    const auto device = side == Side::device ? std::optional(runtime().context().device) : std::nullopt;
    return runtime().heap.allocate(device, size, padding, runtime().session->soc().memory_bytes);
}

void free_memory(Side side, void* pointer, std::string_view name) {
    if (pointer == nullptr) throw DeviceError(status::bad_argument, "{} is null", name);
    Runtime& state = runtime();
    const Allocation* allocation = state.heap.find(pointer, name);
    if (allocation == nullptr || allocation->start != number_of(pointer) ||
        allocation->device.has_value() != (side == Side::device)) {
        throw InputError("{} is not the start of a live block from {}", name,
                         side == Side::device ? "aclrtMalloc" : "aclrtMallocHost");
    }
    const auto race = state.order.find_race(std::nullopt, {name, Ranges(allocation->range()), true});
    if (!race) return state.release(*allocation);
    // Few programs look at the status of a free.
    for (const auto& [handle, stream] : state.streams.all()) {
        if (stream->id == race->stream)
            stream->fault = fmt::format("{} came too soon: {}", current_call(), race->message);
    }
    throw InputError("{}", race->message);
}

void copy_memory(void* to, const void* from, std::size_t count, Stream* stream) {
    if (count == 0) return;
    const CopyEnd dst = copy_end(to, count, "dst");
    const CopyEnd src = copy_end(from, count, "src");
    if (stream != nullptr && !dst.on_device() && !src.on_device())
        throw DeviceError(status::unsupported, "a stream cannot copy from host to host: call aclrtMemcpy");
    if (to != from && boost::icl::intersects(dst.range, src.range))
        throw InputError("dst overlaps src, which leaves the result undefined: copy through another buffer");
    take_turn(stream, std::array{src, dst});

    Runtime& state = runtime();
    if (src.on_device()) state.contents.prepare_read(*src.allocation, Ranges(src.range));
    if (src.on_device() && dst.on_device()) state.contents.copied(src.range, dst.range.lower());
    if (src.on_device() && !dst.on_device()) state.contents.downloaded(src.range, src.bytes());
    if (!src.on_device() && dst.on_device()) state.contents.uploaded(dst.range, src.bytes());
    if (to == from) return;
    write_to(dst, stream, [&](std::span<std::byte> bytes) { std::memcpy(bytes.data(), src.bytes().data(), count); });

    if (stream == nullptr) return;
    if (src.is_pinned()) state.pinned_copies.expect_unchanged(src.range, state.order.end_of(stream->id));
    // With host memory that is not pinned, the call returns only when the copy has ended.
    if (src.allocation == nullptr || dst.allocation == nullptr) state.wait_for(*stream);
}

void fill_memory(void* to, int value, std::size_t count, Stream* stream) {
    if (count == 0) return;
    const CopyEnd dst = copy_end(to, count, "devPtr");
    if (dst.allocation == nullptr)
        throw InputError("devPtr is not memory from aclrtMalloc or aclrtMallocHost: use memset");
    take_turn(stream, {&dst, 1});
    if (dst.on_device()) runtime().contents.set(Ranges(dst.range), Content::constant);
    write_to(dst, stream, [&](std::span<std::byte> bytes) { std::memset(bytes.data(), value, count); });
}

}  // namespace cubesim::device
