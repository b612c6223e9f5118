// The kit with which a device's owner checks our assumptions: a stand-alone aclnn program and its inputs.
#pragma once

#include <filesystem>

#include "base/host/workers.hpp"
#include "studies/correlate/correlate.hpp"
#include "studies/run/request.hpp"

namespace cubesim {

/// The folder must be new or empty, so that no results of a device are lost. Throws InputError.
Json write_probe(const std::filesystem::path& folder, const Soc& soc);

struct ProbeCheck {
    Json document;                      ///< its `held` is false if an assumption failed
    std::optional<Correlation> timing;  ///< if the results have a profile
};

/// Compares what the program has left in the folder with the model.
ProbeCheck check_probe(const std::filesystem::path& folder, Request request, const Workers& workers);

}  // namespace cubesim
