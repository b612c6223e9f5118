// A part of the dump that still holds what its buffer was filled with.
#include <fmt/format.h>

#include "studies/verify/patterns.hpp"

namespace cubesim {
namespace {

struct Extent {
    Elements first = INT64_MAX;
    Elements last = -1;

    void include(Elements place) { *this = {std::min(first, place), std::max(last, place)}; }
};

}  // namespace

std::optional<Explanation> explain_as_unwritten(const OutputComparison& comparison) {
    const Tensor& dump = comparison.dump;
    const Elements n = row_length(dump);
    Extent rows;
    Extent columns;
    Count mismatches = 0;
    for (Elements index = 0; index < dump.size(); ++index) {
        if (!comparison.differs(index)) continue;
        ++mismatches;
        rows.include(index / n);
        columns.include(index % n);
    }
    if (mismatches < least_evidence) return std::nullopt;

    const std::uint64_t filling = dump.bits(rows.first * n + columns.first);
    for (Elements row = rows.first; row <= rows.last; ++row) {
        for (Elements column = columns.first; column <= columns.last; ++column) {
            if (dump.bits(row * n + column) != filling) return std::nullopt;
        }
    }
    return Explanation{"unwritten",
                       fmt::format("the dump is {} throughout rows {} to {} and columns {} to {}: that part may never "
                                   "have been written, or was copied before the stream was synchronised",
                                   value_of(dump.dtype, filling), rows.first, rows.last, columns.first, columns.last)};
}

}  // namespace cubesim
