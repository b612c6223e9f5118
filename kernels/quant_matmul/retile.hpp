// A user's or a tuner's changes to a tiling: some fields are given, and the rest follow.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "kernels/quant_matmul/tilers/tiler_case.hpp"
#include "kernels/quant_matmul/tiling.hpp"

namespace cubesim {

struct TileChange {
    TilingMember member;
    Count value;
};

struct TileChanges {
    std::vector<TileChange> fields;  ///< of two for one member, the later holds
    std::optional<Kernel> kernel;
};

/// The settings of --tile, for a tiling whose kernel is `original`. Throws InputError.
TileChanges parse_tile(const std::vector<Setting>& settings, Kernel original);

/// As --tile takes them: "key=value,...".
std::string to_text(const TileChanges& changes);

struct Retiled {
    Tiling tiling;
    std::optional<std::string> fault;  ///< why that tiling is of no use
    bool only_unsafe = false;          ///< cubesim could run it, but the vendor's kernel would run it wrongly

    /// Throws InputError if there is a fault.
    const Tiling& or_throw() const;
};

Retiled retile(const TilerCase& problem, const Tiling& original, const TileChanges& changes);

/// The same kernel, and the same in every field that it reads.
bool runs_alike(const Tiling& one, const Tiling& other);

/// Few changes with which retile() makes `wanted` from `original`.
TileChanges changes_between(const TilerCase& problem, const Tiling& original, const Tiling& wanted);

}  // namespace cubesim
