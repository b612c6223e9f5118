// Chooses a chain's steps: which copies fold away, which operations share a pass, and where each result lies.
#pragma once

#include <array>
#include <span>

#include "model/run/fusion/row_chain.hpp"

namespace cubesim {

/// For each source of a link, the earlier link whose results it takes, or null.
using Producers = std::array<const ChainLink*, 2>;

/// No row may depend on another.
RowChain build_chain(std::span<const ChainLink> links, std::span<const Producers> producers);

}  // namespace cubesim
