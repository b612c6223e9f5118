#include "base/host/byte_buffer.hpp"

#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <new>

namespace cubesim {

ByteBuffer::ByteBuffer(Bytes size) : size_(size) {
    constexpr Bytes cache_line = 64;
    constexpr Bytes huge_page = 2 * mib;
    if (size == 0) return;
    // Below this size malloc hands freed memory out again, which spares the page faults, unless it must align it
    // widely.
    constexpr Bytes largest_reused = 32 * mib;
    const Bytes alignment = size >= largest_reused ? huge_page : cache_line;
    bytes_.reset(static_cast<std::byte*>(std::aligned_alloc(alignment, round_up(size, alignment))));
    if (!bytes_) throw std::bad_alloc();
    if (size < 2 * huge_page) return;
    // Tiles of a large tensor stride across many pages.
    const auto before = static_cast<Bytes>(-reinterpret_cast<std::uintptr_t>(data()) % huge_page);
    madvise(data() + before, round_down(size - before, huge_page), MADV_HUGEPAGE);
}

}  // namespace cubesim
