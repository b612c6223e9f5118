// The longer results, as text for a terminal.
#pragma once

#include "studies/correlate/correlate.hpp"
#include "studies/document.hpp"
#include "studies/run/run.hpp"
#include "studies/sweep/sweep.hpp"
#include "studies/verify/verify.hpp"

namespace cubesim::cli {

void print_run(const RunResult& run);
void print_verify(const Verification& verification);
void print_correlation(const Correlation& correlation);
void print_sweep(const Sweep& sweep);

/// The line on saturated and NaN outputs, which run and verify share.
void print_output(const OutputFindings& output);

}  // namespace cubesim::cli
