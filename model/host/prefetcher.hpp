// A product keeps the host's arithmetic busy and its memory idle, so it asks for the lines that the next one will need.
#pragma once

#include <array>
#include <cstdint>

#include "model/host/host_rows.hpp"

namespace cubesim {

/// The address may lie beyond the end of its array, where no pointer may point.
[[gnu::always_inline]] inline void prefetch_line(std::intptr_t address) {
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(performance-no-int-to-ptr)
}

class Prefetcher {
public:
    /// Up to four of these are fetched in turn.
    void add(const std::byte* start, Bytes bytes, Count runs = 1, Bytes pitch = 0) {
        const auto address = reinterpret_cast<std::intptr_t>(start);
        const Bytes lines = ceil_div(address % line_bytes + bytes, line_bytes);
        ranges_.at(count_++) = {address - pitch, lines * line_bytes, runs, pitch};
        lines_ += lines * runs;
    }
    void add(const HostRows& matrix) {
        const auto [start, rows, bytes, pitch, strip_pitch] = matrix;
        matrix.is_blocked() ? add(start, rows * pitch, ceil_div(bytes, data_block_bytes), strip_pitch)
                            : add(start, bytes, rows, pitch);
    }

    /// Sets the pace, so that this many calls of step() ask for everything.
    void spread_over(Count steps) { lines_per_step_ = ceil_div(lines_, steps); }

    [[gnu::always_inline]] void step() {
        std::intptr_t line = line_;
        for (Count left = lines_per_step_; left > 0; --left, line += line_bytes) {
            if (line == run_end_) {
                if (ranges_[current_].runs == 0) ++current_;
                if (current_ == count_) {
                    lines_per_step_ = 0;
                    return;
                }
                Range& range = ranges_[current_];
                --range.runs;
                line = range.run += range.pitch;
                run_end_ = line + range.bytes;
            }
            prefetch_line(line);
        }
        line_ = line;
    }

private:
    static constexpr Bytes line_bytes = 64;

    struct Range {
        std::intptr_t run = 0;  ///< the one before those that are left
        Bytes bytes = 0;
        Count runs = 0;
        Bytes pitch = 0;
    };

    std::array<Range, 4> ranges_;
    std::size_t count_ = 0;
    std::size_t current_ = 0;
    Count lines_ = 0;
    Count lines_per_step_ = 0;
    std::intptr_t line_ = 0;
    std::intptr_t run_end_ = 0;
};

}  // namespace cubesim
