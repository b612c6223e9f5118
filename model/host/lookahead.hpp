// A product keeps the host's arithmetic busy and its memory idle, so it asks for the lines that later loads will read.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/quantities.hpp"

namespace cubesim {

/// A guess, which may lie beyond the end of its array, where no pointer may point.
inline void prefetch_line(std::uintptr_t address) {
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(performance-no-int-to-ptr)
}

/// Rows that are likely to be read soon.
class Lookahead {
public:
    Lookahead() = default;
    Lookahead(const std::byte* known, Bytes distance, Count rows, Bytes bytes, Bytes pitch)
        : row_(reinterpret_cast<std::uintptr_t>(known) + distance),
          pitch_(pitch),
          row_lines_(ceil_div(static_cast<Bytes>(row_ % line_bytes) + bytes, line_bytes)),
          lines_left_(rows * row_lines_) {}

    Count lines_left() const { return lines_left_; }

    void fetch(Count lines) {
        for (; lines > 0 && lines_left_ > 0; --lines, --lines_left_) {
            prefetch_line(row_ + line_ * line_bytes);
            if (++line_ < row_lines_) continue;
            line_ = 0;
            row_ += pitch_;
        }
    }

private:
    static constexpr Bytes line_bytes = 64;

    std::uintptr_t row_ = 0;
    Bytes pitch_ = 0;
    Count row_lines_ = 0;
    Count lines_left_ = 0;
    Count line_ = 0;
};

/// The operands of the next product.
struct Lookaheads {
    Lookahead weight;
    Lookahead activation;
};

}  // namespace cubesim
