// Where the bytes in device memory came from, which is how an input that cannot be what was meant is recognised.
#pragma once

#include <span>
#include <unordered_set>

#include "device/memory/heap.hpp"

namespace cubesim::device {

enum class Content : std::uint8_t {
    unwritten,
    constant,  ///< from a memset, so the same in every layout
    plain,
    nz,             ///< from a conversion
    plain_over_nz,  ///< uploaded to where a conversion had written
};

std::size_t digest_of(std::span<const std::byte> bytes);

class Contents {
public:
    void set(const Ranges& ranges, Content content);
    bool any(const Ranges& ranges, Content content) const;
    Ranges unwritten_in(const Range& range) const;

    /// Puts poison into the bytes that were never written, and returns how many they are. Doing so only when they are
    /// read keeps memory that is never used free of cost.
    Bytes prepare_read(const Allocation& allocation, const Ranges& ranges) const;

    void copied(const Range& from, Pointer to);
    /// A converted weight is still known as one if the same bytes are uploaded again.
    void downloaded(const Range& from, std::span<const std::byte> bytes);
    void uploaded(const Range& to, std::span<const std::byte> bytes);

private:
    RangeMap<Content> contents_;
    std::unordered_set<std::size_t> downloaded_nz_;
};

}  // namespace cubesim::device
