// Simulated against measured times.
#pragma once

#include <filesystem>

#include "base/host/workers.hpp"
#include "studies/run/job.hpp"
#include "traces/profile_reader.hpp"

namespace cubesim {

/// Which rows of a table of device runs count. Rows without these columns always do.
struct RunFilter {
    std::string qualities = "AB";
    std::string excluded_sources;  ///< prefixes, separated by commas
};

/// The measurements of a profile that can be simulated, each with its job.
struct Correlation {
    struct Case {
        Measurement measured;
        std::size_t platform;
        Problem problem;  ///< validated
    };

    std::filesystem::path file;
    Profile profile;
    TimingOptions timing;
    std::vector<Platform> platforms;
    std::vector<Case> cases;
    std::vector<std::string> notes;

    Job job_of(const Case& one) const { return make_job(platforms[one.platform], call_for(one.problem)); }
    /// `figures` overrides the chip's, as --set does.
    Timing simulate(const Case& one, std::string_view figures = "") const;
};

/// A row that names its chip runs on that chip, with the request's fitted figures if they are of its family. Other rows
/// run on the request's chip or, without one, on the chip that their counters suggest. Throws InputError, also if no
/// row can be simulated.
Correlation load_correlation(const std::filesystem::path& file, const Request& request, const RunFilter& filter = {});

Json correlate(const Correlation& correlation, const Workers& workers);

}  // namespace cubesim
