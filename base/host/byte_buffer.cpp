#include "base/host/byte_buffer.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <new>

namespace cubesim {

ByteBuffer::ByteBuffer(Bytes size) : size_(size) {
    constexpr Bytes cache_line = 64;
    constexpr Bytes huge_page = 2 * mib;
    if (size == 0) return;
    const Bytes alignment = size >= 2 * huge_page ? huge_page : cache_line;
    bytes_.reset(static_cast<std::byte*>(std::aligned_alloc(alignment, round_up(size, alignment))));
    if (!bytes_) throw std::bad_alloc();
    // Tiles of a large tensor stride across many pages.
    if (alignment == huge_page) madvise(data(), round_down(size, huge_page), MADV_HUGEPAGE);
}

}  // namespace cubesim
