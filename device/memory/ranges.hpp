// Ranges of addresses, as the program sees them.
#pragma once

#include <boost/icl/interval_map.hpp>
#include <boost/icl/interval_set.hpp>
#include <boost/icl/right_open_interval.hpp>
#include <boost/range/iterator_range_core.hpp>
#include <cstdint>
#include <vector>

#include "base/shape.hpp"

namespace cubesim::device {

using Pointer = std::uintptr_t;
using Range = boost::icl::right_open_interval<Pointer>;
using Ranges = boost::icl::interval_set<Pointer, std::less, Range>;

/// A value for each address. A default value is the same as none.
template <class Value>
using RangeMap = boost::icl::interval_map<Pointer, Value, boost::icl::partial_absorber, std::less,
                                          boost::icl::inplace_identity, boost::icl::inter_section, Range>;

constexpr Bytes device_page_bytes = 4 * kib;

inline Pointer number_of(const void* pointer) { return reinterpret_cast<Pointer>(pointer); }
inline std::byte* pointer_to(Pointer number) {
    return reinterpret_cast<std::byte*>(number);  // NOLINT(performance-no-int-to-ptr)
}

inline Range range_at(Pointer start, Bytes bytes) { return {start, start + bytes}; }
inline Bytes bytes_in(const Range& range) { return static_cast<Bytes>(range.upper() - range.lower()); }

/// The entries that overlap `range`, uncut.
template <class Value>
auto entries_in(const RangeMap<Value>& map, const Range& range) {
    return boost::make_iterator_range(map.equal_range(range));
}

/// The bytes of a view, as one piece without gaps that is repeated along some axes.
struct ViewPieces {
    struct Axis {
        Bytes stride;
        Elements size;

        auto operator<=>(const Axis&) const = default;
    };

    /// The view is not empty, and its strides are in elements and not negative.
    static ViewPieces of(Pointer start, const Shape& shape, const Shape& strides, Bytes element);

    Count count() const;
    /// Over a million pieces are taken to cover the gaps between them.
    Ranges listed() const;

    auto operator<=>(const ViewPieces&) const = default;

    Pointer start = 0;
    Bytes piece = 0;
    std::vector<Axis> axes;  ///< from the finest on
};

}  // namespace cubesim::device
