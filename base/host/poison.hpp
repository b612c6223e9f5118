// What stands in memory that nothing has written, so that a program that reads it cannot pass by luck.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace cubesim {

/// No byte is 0, and each depends only on its offset in the allocation. `offset` is that of the first.
inline void poison(std::span<std::byte> bytes, std::size_t offset) {
    constexpr std::uint32_t scrambler = 0x9E3779B1;
    for (std::byte& byte : bytes)
        byte = static_cast<std::byte>((static_cast<std::uint32_t>(++offset) * scrambler >> 24) | 1);
}

}  // namespace cubesim
