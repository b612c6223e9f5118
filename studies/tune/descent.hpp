// The search for any operator with a tiling. It knows only the names and values of the tiling's fields.
#pragma once

#include "studies/run/request.hpp"
#include "studies/tune/trial.hpp"

namespace cubesim {

/// Starts at the vendor's tiling, and goes on from the fastest one so far whose neighbours are untried. Returns all
/// that it simulated, fastest first. The result depends on neither the number of workers nor the host's speed.
std::vector<Candidate> descend(const Request& request, const Platform& platform, const Baseline& baseline,
                               const SearchOptions& options);

/// Two plans of one call run alike if these are equal.
using TilingKey = std::pair<std::string_view, ByName<std::int64_t>>;
TilingKey tiling_key(const Plan& plan);

}  // namespace cubesim
