// The results that several commands show, as text for a terminal.
#pragma once

#include "studies/correlate/correlate.hpp"
#include "studies/run/run.hpp"

namespace cubesim::cli {

void print_run(const RunResult& run);
void print_correlation(const Correlation& correlation);

/// The line on saturated and NaN outputs, which run and verify share.
void print_output(const OutputFindings& output);

}  // namespace cubesim::cli
