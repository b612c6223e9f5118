// The bytes of a view in very many small pieces, such as every other element, which are too many to list as Ranges.
#pragma once

#include <optional>
#include <vector>

#include "device/memory/ranges.hpp"

namespace cubesim::device {

class ScatteredBytes {
public:
    /// Nothing if the view's pieces are few or long, so that listing them costs little beside the work on them, or if
    /// its axes run into one another.
    static std::optional<ScatteredBytes> of(const ViewPieces& view);

    /// From the first byte to the last.
    Range hull() const { return range_at(view_.start, extents_.back()); }
    Bytes size() const { return view_.piece * view_.count(); }

    /// The first piece that ends after `address`.
    std::optional<Range> piece_from(Pointer address) const;

    bool meets(const Range& range) const;
    bool meets(const Ranges& ranges) const;
    bool meets(const ScatteredBytes& other) const;

    auto operator<=>(const ScatteredBytes&) const = default;

private:
    ViewPieces view_;
    std::vector<Bytes> extents_;  ///< of a piece, and then of a run along each axis
};

}  // namespace cubesim::device
