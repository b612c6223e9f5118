// SystemC runs one simulation in a process at a time, so studies that need many spread them over worker processes.
#pragma once

#include <vector>

#include "base/json.hpp"
#include "base/progress.hpp"
#include "base/quantities.hpp"

namespace cubesim {

struct Workers {
    int count = 0;  ///< 0 uses every processor; 1 works in this process
    Progress progress;

    /// work(0) to work(tasks - 1). The workers are forks of this process and never outlive the call or the process.
    /// An exception in one becomes a ProgramError here.
    std::vector<Json> map(Count tasks, const std::function<Json(Count)>& work) const;
};

}  // namespace cubesim
