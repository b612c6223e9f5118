// The options that `run` shares with the commands that also take tensors or write a run's files.
#pragma once

#include "frontends/cli/arguments.hpp"
#include "studies/run/run.hpp"

namespace cubesim::cli {

/// The call, the tensor files of every operator, and --random.
void accept_call(Arguments& arguments);

/// With tensors if there are files or --random. Throws InputError.
LoadedPlan call_from(const Arguments& arguments, const Request& request);

/// Traces, profiles, --no-timing and --check.
void accept_run_order(Arguments& arguments);

/// Refuses outputs that cannot be written, before any work is done.
RunOptions run_options_from(const Arguments& arguments, const Request& request);
RunOptions run_options_from(const Arguments& arguments, const Request& request, ByName<std::filesystem::path> outputs,
                            std::vector<std::string> other_inputs);

}  // namespace cubesim::cli
