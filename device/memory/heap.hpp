// The blocks from aclrtMalloc and aclrtMallocHost. A device pointer is only an address, whose bytes are kept elsewhere.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "base/host/byte_buffer.hpp"
#include "device/memory/address_space.hpp"

namespace cubesim::device {

using DeviceId = std::int32_t;

/// What a program gets when it asks for the address of the cores' flags. It only passes that on to its kernels.
constexpr Pointer hardware_sync_address = 0xFFFF'F000'0000'0000;

struct Allocation {
    Pointer start = 0;
    std::optional<DeviceId> device;  ///< none for pinned host memory
    Bytes requested = 0;
    Bytes guaranteed = 0;  ///< by the API
    ByteBuffer device_bytes;
    bool overrun_reported = false;
    bool is_from_launch = false;  ///< a launch has written to it since the host last did

    /// With the rest of its last page, where a device is taken to keep nothing else.
    Range range() const {
        return range_at(start, round_up(guaranteed, device ? device_page_bytes : host_page_bytes()));
    }
    std::byte* bytes_at(Pointer address) const {
        return device ? device_bytes.data() + (address - start) : pointer_to(address);
    }

    /// Throws InputError unless `bytes` bytes from `address` on lie inside. An overrun within a device's page is a
    /// mistake that it lets through.
    void require_room(Pointer address, Bytes bytes, std::string_view name);
};

class Heap {
public:
    /// `padding` is added to what the API guarantees. Throws InputError.
    void* allocate(std::optional<DeviceId> device, std::size_t size, Bytes padding, Bytes capacity);
    void release(const Allocation& allocation);

    /// Null for ordinary host memory. Throws InputError for memory that has been freed.
    Allocation* find(const void* pointer, std::string_view name);

    /// For device memory that a framework keeps itself. `change` may be negative. Returns what is then in use.
    Bytes count_in_use(DeviceId device, Bytes change) { return in_use_[device] += change; }

    std::vector<const Allocation*> allocations_on(DeviceId device) const;
    Bytes bytes_in_use(DeviceId device) const { return in_use_.contains(device) ? in_use_.at(device) : 0; }

private:
    AddressSpace device_addresses_{
        "the host touched device memory, from aclrtMalloc, which only a device can reach: copy the data with "
        "aclrtMemcpy"};
    AddressSpace pinned_addresses_{{}};
    std::map<Pointer, Allocation, std::greater<>> allocations_;
    std::map<DeviceId, Bytes> in_use_;
};

}  // namespace cubesim::device
