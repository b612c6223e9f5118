// One call from start to end: check, values, time, and the files that record them.
#pragma once

#include "studies/run/findings.hpp"
#include "traces/trace_options.hpp"

namespace cubesim {

/// An empty path asks for no file.
struct RunOptions {
    TimingOptions timing;
    ValueOptions values;
    bool timed = true;
    bool checked = false;
    bool with_activity = false;  ///< the timing gets the pipes' use over time
    TraceOptions tracing;
    ByName<std::filesystem::path> outputs;  ///< by slot
    std::filesystem::path trace;
    std::filesystem::path vcd;
    std::filesystem::path profile;

    bool needs_timing() const { return !trace.empty() || !vcd.empty() || !profile.empty(); }
};

struct RunResult {
    SharedPlan plan;
    std::vector<std::string> warnings;
    bool checked = false;
    std::vector<std::string> assumed;  ///< by the check, without proof

    Tensors outputs;  ///< none if the call came without inputs
    std::optional<OutputFindings> findings;

    std::optional<Timing> timing;
    std::vector<std::string> caveats;  ///< what no device measurement supports in that time
};

struct Throughput {
    double tops = 0;
    double gb_s = 0;  ///< to and from DRAM
};

/// Of the cube, for the type of the plan's x1.
double peak_tops_of(const Plan& plan);

Throughput throughput_of(const Timing& timing, double macs);

/// Either all the files are replaced or none is.
RunResult run(const LoadedPlan& call, const RunOptions& run_options);

}  // namespace cubesim
