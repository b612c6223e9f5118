// The two phases of every operator: the first validates and plans, and the second carries the plan out.
#pragma once

#include "frontends/acl/boundary.hpp"
#include "frontends/acl/streams.hpp"

namespace cubesim::acl {

struct Executor {
    std::function<void(DeviceStream&)> launch;
    Bytes workspace_bytes = 0;
    bool repeatable = false;
};

aclnnStatus first_phase(const char* function, uint64_t* workspace_size, aclOpExecutor** executor,
                        const std::function<Executor()>& plan);

}  // namespace cubesim::acl
