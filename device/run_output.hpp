// All the processes of a run write to the same profile and the same series of traces, and the next run starts anew.
#pragma once

#include <filesystem>
#include <functional>

#include "base/quantities.hpp"

namespace cubesim::device {

/// The time that it started at, in ticks since the boot, tells a process from a later one with its id.
struct ProcessId {
    Count id = 0;
    Count start = 0;

    bool operator==(const ProcessId&) const = default;
};

/// A run is the outermost process that was started with the output's variable, with all its descendants. Runs that
/// overlap in time count as one. The counts are kept in a temporary folder of the user's, in a small file for each
/// output.
class RunOutput {
public:
    /// Joins the run, which then lasts at least as long as this process. `variable` named `path`. Throws InputError.
    RunOutput(const std::filesystem::path& path, const char* variable);

    /// Calls `write` with the number of entries so far, while no other process does, and counts one more.
    /// Without a `write` it only joins the run.
    void add(const std::function<void(Count earlier)>& write) const;

private:
    std::filesystem::path record_;
    ProcessId run_;
};

/// For a process that has set the variables itself, and may start children long before its own first launch.
void join_runs_of_environment();

}  // namespace cubesim::device
