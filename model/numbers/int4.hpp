// int4 is packed along the contiguous axis, with the even index in the low half of a byte.
#pragma once

#include <cstddef>
#include <span>

namespace cubesim {

/// Keeps the low four bits of each int8 in `values`, which has two for each byte of `packed`.
void pack_int4(std::span<const std::byte> values, std::span<std::byte> packed);
void unpack_int4(std::span<const std::byte> packed, std::span<std::byte> values);

}  // namespace cubesim
