// The launches of a profile that can be simulated, grouped by what they ran.
#pragma once

#include "studies/run/request.hpp"
#include "traces/profile.hpp"
#include "traces/timing.hpp"

namespace cubesim {

/// Which rows count. A row without a quality or a source passes those two tests.
struct RunFilter {
    std::string qualities = "AB";
    std::string excluded_sources;    ///< prefixes, separated by commas
    const Operator* only = nullptr;  ///< null for all operators
};

/// The repeats of one launch on one chip.
struct ProfileCase {
    Request request;
    std::size_t platform = 0;  ///< index into ProfileCases::platforms
    std::string source;
    Tally measured;
};

struct ProfileCases {
    std::filesystem::path file;
    std::vector<Platform> platforms;  ///< the first is that of --soc, or of the rows that name no chip
    std::vector<ProfileCase> cases;
    SkippedLaunches skipped;
    Count other_operators = 0;
    std::string wrong_chip;  ///< how the counters speak against --soc, if they do
    std::vector<std::string> notes;

    const Soc& soc_of(const ProfileCase& one) const { return platforms[one.platform].soc; }
    SharedPlan plan_of(const ProfileCase& one) const { return plan_of(one, soc_of(one)); }
    /// With other parameters for its chip.
    SharedPlan plan_of(const ProfileCase& one, const Soc& soc) const;

    /// What a user should know before trusting a result: launches that could not be read, and a wrong chip.
    std::vector<std::string> warnings() const;
};

/// A row that names its chip runs on that chip, with the fitted parameters of the request's if that is of its family.
/// Other rows run on the request's chip or, without one, on the chip that their counters show. Throws InputError, also
/// if no row can be simulated.
ProfileCases load_cases(const std::filesystem::path& file, const Request& request, const RunFilter& filter = {});

/// "3 launches, the first on line 7: REASON"
std::string skipped_text(const std::string& reason, const SkippedLaunches::Entry& entry);

}  // namespace cubesim
