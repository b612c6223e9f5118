// Which bytes of a buffer hold data, and which poison: bytes that were never written, or that came from such bytes.
#pragma once

#include <cstdlib>
#include <memory>
#include <optional>

#include "model/isa/address.hpp"

namespace cubesim {

/// One byte of shadow. Values between these two stand for poison that a certain source line first read.
using Taint = std::uint8_t;
constexpr Taint untainted = 0;
constexpr Taint never_written = 0xFF;

/// Most instructions move or make only data, so the buffer keeps one state for each granule, and the taint of single
/// bytes is spelt out only where it is needed.
class ShadowBuffer {
public:
    /// `bytes` has room for the taints and need not be initialised. Each is stored XORed with `encoding`.
    ShadowBuffer(std::byte* bytes, Bytes size, Bytes granule, bool starts_as_data, Taint encoding = 0);

    bool holds_data(const Access& access) const;
    void mark(const Access& access, Taint taint);

    /// Makes the bytes of an access valid, so that they can be read and changed.
    void expand(const Access& access);
    /// Takes note of changed bytes. Those that were never written get the taint `source`.
    void sum_up(const Access& access, Taint source);

    struct Poison {
        Bytes offset;
        Taint taint;  ///< of its first byte
        Bytes end;
    };
    /// The first run that starts at or after `from`.
    std::optional<Poison> first_poison(Bytes from = 0);

private:
    /// The state of untouched granules is 0, so that a large tensor costs only the pages that are used.
    static constexpr std::uint8_t spelt_out = 2;
    struct Free {
        void operator()(std::uint8_t* states) const { std::free(states); }
    };

    Count granule_of(Bytes offset) const { return offset >> shift_; }
    Bytes start_of(Count granule) const { return std::min(granule << shift_, size_); }
    void expand(Bytes first, Bytes end);
    void sum_up(Bytes first, Bytes end);
    void mark_bytes(Bytes first, Bytes end, Taint taint);

    Taint* bytes_;
    Bytes size_;
    int shift_;
    Taint encoding_;
    std::uint8_t all_data_;
    bool any_poison_;
    std::unique_ptr<std::uint8_t[], Free> states_;  // NOLINT(*-avoid-c-arrays): from calloc
};

}  // namespace cubesim
