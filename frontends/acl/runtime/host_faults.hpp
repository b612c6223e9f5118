// Says why, when the host touches memory that it may not. The program then gets its SIGSEGV as it would have anyway.
#pragma once

#include "frontends/acl/runtime/ranges.hpp"

namespace cubesim::acl {

/// `reason` is a literal, printed if the host faults in `range`. An empty one withdraws it.
void explain_faults(const Range& range, std::string_view reason);

}  // namespace cubesim::acl
