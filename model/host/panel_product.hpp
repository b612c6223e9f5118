// A product of operands in the host's memory, cut into panels that suit the host's caches.
#pragma once

#include <span>

#include "model/host/panel_cache.hpp"

namespace cubesim {

/// One run of depths. B is a part of an input, and so never changes.
struct ProductTerm {
    OperandView a;
    OperandView b;
    bool a_is_input = true;
    bool b_recurs = false;  ///< the block before had the same

    /// Appends `next` if it continues both operands, and returns whether it did.
    bool take(const ProductTerm& next);
};

/// A block of sums, laid out as in L0C.
struct ProductSums {
    std::byte* start = nullptr;
    Elements rows = 0;
    Elements columns = 0;
    bool accumulate = false;
    HostRows bound_for;  ///< where they will be stored next, if that is known
};

/// No sum may leave int32.
void multiply_terms(HostIsa isa, std::span<const ProductTerm> terms, PanelCache& panels, ProductSums sums);

}  // namespace cubesim
