// What calibration needs: a profile's cases, and their times under trial parameters.
#pragma once

#include "base/host/workers.hpp"
#include "studies/correlate/cases.hpp"

namespace cubesim {

/// One chip is fitted: that of --soc, or else the only one that the rows ran on. Rows of other chips of its family take
/// part as `correlate --soc FILE` would run them, so that the file which is written gives the errors that were
/// reported.
class FittingCases {
public:
    /// Throws InputError, also if the rows did not run on the request's chip, or on several without one.
    FittingCases(const std::filesystem::path& file, const Request& request, const RunFilter& filter, Workers workers);

    /// The chip, its parameters, and the cases in the order in which simulate() numbers them.
    Json describe() const;

    /// For each, the values that describe() names under "quantities". `parameters` is as for --set.
    std::vector<std::vector<double>> simulate(const std::vector<std::size_t>& cases, std::string_view parameters) const;

    /// `device_runs` says how many measurements vouch for the description; with 0 its times carry a caveat.
    void write_soc(const std::filesystem::path& file, std::string_view parameters, Count device_runs) const;

private:
    const Soc& soc() const { return profile_.platforms[fitted_platform_].soc; }
    Soc soc_with(std::string_view parameters) const;

    ProfileCases profile_;
    std::size_t fitted_platform_ = 0;
    Workers workers_;
};

}  // namespace cubesim
