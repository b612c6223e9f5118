#pragma once

#include <string_view>

#include "kernels/operator.hpp"

namespace cubesim::quantizer {

/// The names of fields that these tilings share.
inline constexpr std::string_view used_cores = "used_cores";
inline constexpr std::string_view rows_per_pass = "rows_per_pass";

/// A tiler asks here about each field that a user may override, and derives the later ones from the answer.
class TileChoices {
public:
    /// Throws InputError if a name is not among the operator's tiling_fields().
    TileChoices(const Operator& op, const Overrides& overrides);

    /// The user's value, or else `usual`. Throws InputError unless it is that, or a multiple of `step` up to `max`.
    Count choose(std::string_view field, Count usual, Count max, Count step = 1);
    /// For a field that this kernel does not let vary.
    void keep(std::string_view field, Count usual) { choose(field, usual, 0); }

    bool differ_from_vendors() const { return changed_; }

private:
    ByName<Count> wanted_;
    bool changed_ = false;
};

}  // namespace cubesim::quantizer
