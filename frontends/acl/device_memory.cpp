#include "frontends/acl/device_memory.hpp"

#include <sys/mman.h>

#include <cstring>
#include <deque>
#include <map>

#include "frontends/acl/boundary.hpp"
#include "frontends/acl/settings.hpp"
#include "frontends/acl/streams.hpp"

namespace cubesim::acl {
namespace {

/// A device rounds allocations up to pages, which hides small overruns such as those in the vendor's samples.
constexpr Bytes page_bytes = 4 * kib;
constexpr Bytes most_slack = 2 * mib;

/// The addresses of freed blocks stay reserved for a while, so that a stale pointer is not taken for a newer block.
constexpr std::size_t most_freed_blocks = 1024;
constexpr Bytes most_freed_bytes = 256 * mib;

enum class Place : std::uint8_t { device, host, freed };

struct Block {
    Place place;
    Bytes requested;
    Bytes guaranteed;
    Bytes mapped;
    bool overrun_reported = false;
};

class Heap {
public:
    void* allocate(Place place, std::size_t size, Bytes extra) {
        if (size == 0) throw InputError("size must not be 0");
        const Bytes capacity = settings().platform.soc.memory_bytes;
        if (size > static_cast<std::size_t>(capacity - (place == Place::device ? device_bytes_in_use : 0))) {
            throw Failure(ACL_ERROR_RT_MEMORY_ALLOCATION, "{} bytes were asked for, and {} of {} are in use", size,
                          device_bytes_in_use, capacity);
        }
        Block block{place, static_cast<Bytes>(size), round_up(size, block_bytes) + extra};
        block.mapped = round_up(block.guaranteed + std::clamp(block.requested, page_bytes, most_slack), page_bytes);
        void* start = mmap(nullptr, block.mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (start == MAP_FAILED) throw Failure(ACL_ERROR_RT_MEMORY_ALLOCATION, "the host cannot give {} bytes", size);
        madvise(start, block.mapped, MADV_HUGEPAGE);
        blocks_[static_cast<std::byte*>(start)] = block;
        if (place == Place::device) device_bytes_in_use += block.requested;
        return start;
    }

    void release(Place place, void* pointer) {
        if (pointer == nullptr) throw InputError("the pointer is null");
        const auto found = blocks_.find(static_cast<std::byte*>(pointer));
        if (found == blocks_.end() || found->second.place != place) {
            throw Failure(ACL_ERROR_RT_PARAM_INVALID, "{} is not the start of a live block from {}", pointer,
                          place == Place::device ? "aclrtMalloc" : "aclrtMallocHost");
        }
        Block& block = found->second;
        if (place == Place::device) device_bytes_in_use -= block.requested;
        block.place = Place::freed;
        madvise(pointer, block.mapped, MADV_DONTNEED);
        freed_.push_back(found->first);
        freed_bytes_ += block.mapped;
        while (freed_.size() > most_freed_blocks || (freed_.size() > 1 && freed_bytes_ > most_freed_bytes))
            forget_oldest_freed();
    }

    /// The block that holds the pointer, and how far into it that is.
    std::pair<Block*, Bytes> find(const void* pointer) {
        const auto* address = static_cast<const std::byte*>(pointer);
        const auto after = blocks_.upper_bound(address);
        if (after == blocks_.begin()) return {};
        auto& [start, block] = *std::prev(after);
        const Bytes offset = reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(start);
        return offset >= 0 && offset < block.mapped ? std::pair{&block, offset} : std::pair<Block*, Bytes>{};
    }

    Bytes device_bytes_in_use = 0;

private:
    void forget_oldest_freed() {
        const auto node = blocks_.extract(freed_.front());
        munmap(node.key(), node.mapped().mapped);
        freed_bytes_ -= node.mapped().mapped;
        freed_.pop_front();
    }

    std::map<std::byte*, Block, std::less<>> blocks_;
    std::deque<std::byte*> freed_;
    Bytes freed_bytes_ = 0;
};

Heap& heap() { return immortal<Heap>(); }

/// One side of a copy. Memory that we did not allocate cannot be checked, and must be the host's.
void check_side(const void* pointer, std::size_t count, bool on_device, const char* name) {
    if (pointer == nullptr) throw InputError("{} is required, but is null", name);
    const auto [block, offset] = heap().find(pointer);
    const auto bytes = static_cast<Bytes>(std::min<std::size_t>(count, INT64_MAX / 2));
    if (block != nullptr && block->place == Place::host && offset + bytes > block->guaranteed)
        throw Failure(ACL_ERROR_RT_PARAM_INVALID, "{} ends after {} of the {} bytes", name, block->requested - offset,
                      count);
    try {
        if (on_device || (block != nullptr && block->place != Place::host)) device_bytes(pointer, bytes, name);
    } catch (const InputError& error) {
        throw Failure(ACL_ERROR_RT_PARAM_INVALID, "{}", error.what());
    }
}

void require_within(std::size_t count, std::size_t limit) {
    if (count > limit)
        throw Failure(ACL_ERROR_RT_PARAM_INVALID, "count is {}, more than the {} bytes of the destination", count,
                      limit);
}

void copy(void* dst, std::size_t limit, const void* src, std::size_t count, aclrtMemcpyKind kind) {
    if (count == 0) return;
    require_within(count, limit);
    check_side(dst, count, kind == ACL_MEMCPY_HOST_TO_DEVICE || kind == ACL_MEMCPY_DEVICE_TO_DEVICE, "dst");
    check_side(src, count, kind == ACL_MEMCPY_DEVICE_TO_HOST || kind == ACL_MEMCPY_DEVICE_TO_DEVICE, "src");
    std::memmove(dst, src, count);
}

void fill(void* dst, std::size_t limit, int value, std::size_t count) {
    if (count == 0) return;
    require_within(count, limit);
    check_side(dst, count, heap().find(dst).first == nullptr, "devPtr");
    std::memset(dst, value, count);
}

aclError allocate(const char* function, void** result, Place place, std::size_t size, Bytes extra) {
    return runtime_call(function, [&] {
        void*& pointer = required(result, "the address for the pointer", ACL_ERROR_INVALID_PARAM);
        pointer = heap().allocate(place, size, extra);
    });
}

}  // namespace

std::byte* device_bytes(const void* pointer, Bytes bytes, std::string_view name) {
    const auto [block, offset] = heap().find(pointer);
    if (block != nullptr && block->place == Place::freed)
        throw InputError("{} points to memory that has been freed", name);
    if (block == nullptr || block->place == Place::host)
        throw InputError("{} is not device memory: allocate it with aclrtMalloc and copy the data there", name);
    if (offset + bytes > block->guaranteed && (!block->overrun_reported || offset + bytes > block->mapped)) {
        const std::string overrun = fmt::format("{} overruns its allocation: it needs {} bytes, but {} were allocated",
                                                name, offset + bytes, block->requested);
        if (offset + bytes > block->mapped) throw InputError("{}", overrun);
        complain(overrun);
        block->overrun_reported = true;
    }
    return static_cast<std::byte*>(const_cast<void*>(pointer));
}

Bytes allocated_bytes(const void* pointer, std::string_view name) {
    const auto [block, offset] = heap().find(device_bytes(pointer, 0, name));
    return block->requested - offset;
}

}  // namespace cubesim::acl

using namespace cubesim::acl;

aclError aclrtMalloc(void** pointer, size_t size, aclrtMemMallocPolicy /*policy*/) {
    return allocate(__func__, pointer, Place::device, size, cubesim::block_bytes);
}
aclError aclrtMallocAlign32(void** pointer, size_t size, aclrtMemMallocPolicy /*policy*/) {
    return allocate(__func__, pointer, Place::device, size, 0);
}
aclError aclrtMallocHost(void** pointer, size_t size) { return allocate(__func__, pointer, Place::host, size, 0); }

aclError aclrtFree(void* pointer) {
    return runtime_call(__func__, [&] { heap().release(Place::device, pointer); });
}

aclError aclrtFreeHost(void* pointer) {
    return runtime_call(__func__, [&] { heap().release(Place::host, pointer); });
}

aclError aclrtMemcpy(void* dst, size_t limit, const void* src, size_t count, aclrtMemcpyKind kind) {
    return runtime_call(__func__, [&] { copy(dst, limit, src, count, kind); });
}

aclError aclrtMemcpyAsync(void* dst, size_t limit, const void* src, size_t count, aclrtMemcpyKind kind,
                          aclrtStream stream) {
    return runtime_call(__func__, [&] {
        stream_at(stream);
        copy(dst, limit, src, count, kind);
    });
}

aclError aclrtMemset(void* dst, size_t limit, int32_t value, size_t count) {
    return runtime_call(__func__, [&] { fill(dst, limit, value, count); });
}

aclError aclrtMemsetAsync(void* dst, size_t limit, int32_t value, size_t count, aclrtStream stream) {
    return runtime_call(__func__, [&] {
        stream_at(stream);
        fill(dst, limit, value, count);
    });
}

aclError aclrtGetMemInfo(aclrtMemAttr /*attr*/, size_t* free, size_t* total) {
    return runtime_call(__func__, [&] {
        required(total, "total", ACL_ERROR_INVALID_PARAM) = settings().platform.soc.memory_bytes;
        required(free, "free", ACL_ERROR_INVALID_PARAM) = *total - heap().device_bytes_in_use;
    });
}
