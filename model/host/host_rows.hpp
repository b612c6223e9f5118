#pragma once

#include <algorithm>
#include <cstddef>

#include "base/quantities.hpp"

namespace cubesim {

/// A matrix of bytes in the host's memory, as plain rows or as NZ strips. It stands for zeros beyond its extent.
struct HostRows {
    const std::byte* start = nullptr;
    Count rows = 0;
    Bytes bytes = 0;  ///< of a row
    Bytes pitch = 0;
    Bytes strip_pitch = data_block_bytes;  ///< between the blocks of a row

    bool operator==(const HostRows&) const = default;
    bool is_empty() const { return rows == 0; }
    bool is_blocked() const { return strip_pitch != data_block_bytes; }

    /// As much of this window as the matrix has. `left` starts a block.
    HostRows window(Count top, Bytes left, Count max_rows, Bytes max_bytes) const {
        if (top >= rows || left >= bytes) return {};
        return {start + top * pitch + left / data_block_bytes * strip_pitch, std::min(max_rows, rows - top),
                std::min(max_bytes, bytes - left), pitch, strip_pitch};
    }
};

}  // namespace cubesim
