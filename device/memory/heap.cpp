#include "device/memory/heap.hpp"

#include <sys/mman.h>

#include <utility>

#include "device/runtime.hpp"

namespace cubesim::device {
namespace {

/// The vendor's own samples overrun a small block, so even CUBESIM_STRICT only warns up to the next multiple of this.
constexpr Bytes tolerated_granule = 512;

bool map_fresh_pages(const Range& range, int protection) {
    return mmap(pointer_to(range.lower()), bytes_in(range), protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                0) != MAP_FAILED;
}

}  // namespace

void Allocation::require_room(Pointer address, Bytes bytes, std::string_view name) {
    const Bytes needed = static_cast<Bytes>(address - start) + bytes;
    if (needed <= guaranteed) return;
    const std::string overrun =
        fmt::format("{} overruns its allocation: it needs {} bytes, but {} was asked for {}; allocate more", name,
                    needed, device ? "aclrtMalloc" : "aclrtMallocHost", requested);
    if (!device || needed > bytes_in(range())) throw InputError("{}", overrun);
    if (needed > round_up(guaranteed, tolerated_granule)) runtime().session->complain(overrun);
    if (!std::exchange(overrun_reported, true)) runtime().session->warn(overrun);
}

void* Heap::allocate(std::optional<DeviceId> device, std::size_t size, Bytes padding, Bytes capacity) {
    if (size == 0) throw DeviceError(status::bad_argument, "size must not be 0");
    const Bytes in_use = device ? bytes_in_use(*device) : 0;
    if (std::cmp_greater(size, capacity - in_use)) {
        throw DeviceError(status::out_of_memory, "{} bytes were asked for, and {} of {} are in use", size, in_use,
                          capacity);
    }
    const auto requested = static_cast<Bytes>(size);
    Allocation allocation{0, device, requested, round_up(requested, data_block_bytes) + padding};
    const Bytes bytes = bytes_in(allocation.range());
    try {
        if (device) {
            allocation.device_bytes = ByteBuffer(bytes);
            allocation.start = device_addresses_.take(bytes);
            in_use_[*device] += requested;
        } else {
            allocation.start = pinned_addresses_.take(bytes);
            if (!map_fresh_pages(allocation.range(), PROT_READ | PROT_WRITE)) throw std::bad_alloc();
        }
    } catch (const std::bad_alloc&) {
        throw DeviceError(status::out_of_memory, "the host cannot give {} bytes", size);
    }
    const Pointer start = allocation.start;
    allocations_.emplace(start, std::move(allocation));
    return pointer_to(start);
}

void Heap::release(const Allocation& allocation) {
    const Pointer start = allocation.start;
    if (allocation.device) {
        in_use_[*allocation.device] -= allocation.requested;
        device_addresses_.give_back(start);
    } else {
        map_fresh_pages(allocation.range(), PROT_NONE);
        pinned_addresses_.give_back(start);
    }
    allocations_.erase(start);
}

Allocation* Heap::find(const void* pointer, std::string_view name) {
    const Pointer address = number_of(pointer);
    const auto found = allocations_.lower_bound(address);
    if (found != allocations_.end() && address < found->second.range().upper()) return &found->second;
    if (device_addresses_.contains(address) || pinned_addresses_.contains(address)) {
        throw InputError(
            "{} points to memory that has been freed, or past the end of its allocation; aclrtResetDevice "
            "frees a device's memory too",
            name);
    }
    return nullptr;
}

std::vector<const Allocation*> Heap::allocations_on(DeviceId device) const {
    std::vector<const Allocation*> found;
    for (const auto& [start, allocation] : allocations_) {
        if (allocation.device == device) found.push_back(&allocation);
    }
    return found;
}

}  // namespace cubesim::device
