// The JSON of `run` and `tiling`, and the parts of it that other studies share.
#pragma once

#include "studies/document.hpp"
#include "studies/run/run.hpp"

namespace cubesim {

/// Under the names of their fields.
Json values_json(const Values& values);

/// The path, the kernel and every field.
Json tiling_json(const Summary& summary);
Json counters_json(const Counters& counters);
Json findings_json(const OutputFindings& findings);

/// The chip, the operator, the call and the warnings about it.
Json plan_document(const char* command, const Plan& plan, const std::vector<std::string>& warnings);

Json tiling_document(const SharedPlan& plan);
Json run_document(const RunResult& run);

}  // namespace cubesim
