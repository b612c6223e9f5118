// Device memory is host memory whose allocations we know, so that every pointer can be checked before it is used.
#pragma once

#include <cstddef>
#include <string_view>

#include "base/quantities.hpp"

namespace cubesim::acl {

/// `bytes` bytes of device memory at `pointer`. Complains if they pass the end of their allocation, and throws
/// InputError if they pass its slack as well, or if this is not live device memory.
std::byte* device_bytes(const void* pointer, Bytes bytes, std::string_view name);

/// How many bytes were allocated from `pointer` on. Throws InputError if this is not live device memory.
Bytes allocated_bytes(const void* pointer, std::string_view name);

}  // namespace cubesim::acl
