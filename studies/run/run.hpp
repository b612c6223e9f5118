// One call from start to end: check, values, time, and the files that record them.
#pragma once

#include "studies/document.hpp"
#include "studies/run/operands.hpp"
#include "traces/trace_options.hpp"

namespace cubesim {

/// An empty path asks for no file.
struct RunOrder {
    TimingOptions timing;
    ValueOptions values;
    bool timed = true;
    bool checked = false;
    bool with_activity = false;  ///< the document gets the pipes' use over time
    TraceOptions tracing;
    std::filesystem::path out;
    std::filesystem::path trace;
    std::filesystem::path vcd;
    std::filesystem::path profile;

    bool needs_timing() const { return !trace.empty() || !vcd.empty() || !profile.empty(); }
};

struct RunResult {
    Json document;
    Tensor out;  ///< empty if the call came without tensors
};

/// Either all the files are replaced or none is.
RunResult run(const LoadedJob& call, const RunOrder& order);

}  // namespace cubesim
