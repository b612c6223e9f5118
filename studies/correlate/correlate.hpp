// Simulated against measured times.
#pragma once

#include "base/error_statistics.hpp"
#include "base/host/workers.hpp"
#include "studies/correlate/cases.hpp"
#include "studies/run/confidence.hpp"

namespace cubesim {

struct Comparison {
    double measured = 0;
    double simulated = 0;

    /// Nothing if the measured value is 0.
    std::optional<double> error() const;
};

struct CorrelatedRow {
    std::string_view op;
    std::string soc;
    std::string source;
    Values problem;
    Summary summary;
    std::string_view accuracy_class;
    TimingOptions timing;
    Count launches = 0;
    Comparison duration_us;
    Interval interval_us;         ///< around the simulated duration
    ByName<Comparison> counters;  ///< those that were measured, and are not 0 on both sides
    std::string bound;
    std::vector<std::string> caveats;
};

struct Correlation {
    std::filesystem::path file;
    std::vector<CorrelatedRow> rows;  ///< by operator, and then in the order of their first launch
    ErrorStatistics error;            ///< of the durations, as are the next two
    ByName<ErrorStatistics> error_by_operator;
    ByName<ErrorStatistics> error_by_class;
    ByName<ErrorStatistics> error_by_counter;
    Count within_interval = 0;  ///< rows whose measured duration is
    SkippedLaunches skipped;
    Count other_operators = 0;
    std::vector<std::string> notes;
    std::vector<std::string> warnings;
};

Correlation correlate(const ProfileCases& profile, const Workers& workers);

/// Why the correlation does not show that each operator's mean error is within the limit; none if it does.
std::vector<std::string> objections(const Correlation& correlation, double max_error_pct);

Json correlation_document(const Correlation& correlation);

}  // namespace cubesim
