#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "base/quantities.hpp"

namespace cubesim {

/// Uninitialised bytes that start on a cache line.
class ByteBuffer {
public:
    ByteBuffer() = default;
    explicit ByteBuffer(Bytes size);

    std::byte* data() const { return bytes_.get(); }
    Bytes size() const { return size_; }
    std::span<std::byte> span() const { return {data(), static_cast<std::size_t>(size_)}; }

private:
    struct Free {
        void operator()(std::byte* bytes) const { std::free(bytes); }
    };

    std::unique_ptr<std::byte, Free> bytes_;
    Bytes size_ = 0;
};

}  // namespace cubesim
