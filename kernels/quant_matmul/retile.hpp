// A user's changes to a tiling: some fields are given, and the rest follow.
#pragma once

#include <string>
#include <string_view>

#include "kernels/quant_matmul/tilers/tiler_case.hpp"
#include "kernels/quant_matmul/tiling.hpp"

namespace cubesim {

/// `settings` is "key=value,...". Throws InputError if it is malformed or the result is illegal.
Tiling retile(const TilerCase& problem, const Tiling& original, std::string_view settings);

/// Nothing instead of an error.
std::optional<Tiling> try_retile(const TilerCase& problem, const Tiling& original, std::string_view settings);

/// The same kernel, and the same in every field that it reads.
bool runs_alike(const Tiling& one, const Tiling& other);

/// Short settings with which retile() makes `wanted` from `original`.
std::string tile_settings(const TilerCase& problem, const Tiling& original, const Tiling& wanted);

}  // namespace cubesim
