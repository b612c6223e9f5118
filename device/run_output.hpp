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
/// overlap in time count as one. The counts are kept in the user's temporary folder, in a small file for each output.
class RunOutput {
public:
    /// `variable` is the one that named `path`. Throws InputError.
    RunOutput(const std::filesystem::path& path, const char* variable);

    /// Calls `write` with the number of entries so far, while no other process does, and counts one more.
    void add(const std::function<void(Count earlier)>& write) const;

private:
    std::filesystem::path record_;
    ProcessId run_;
};

}  // namespace cubesim::device
