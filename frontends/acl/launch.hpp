#pragma once

#include "frontends/acl/executors.hpp"

namespace cubesim::acl {

/// Checks the memory that the plan is to use, takes its turn on the stream, and computes it. Throws InputError.
void launch(const Executor& executor, void* workspace, std::uint64_t workspace_size, aclrtStream stream);

}  // namespace cubesim::acl
