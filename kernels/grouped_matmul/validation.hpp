// The rules by which the API refuses a grouped matmul. docs/grouped.md lists them under the same names.
#pragma once

#include "kernels/call.hpp"
#include "kernels/grouped_matmul/problem.hpp"
#include "model/chip/soc.hpp"

namespace cubesim {

/// Throws Refusal.
GroupedProblem validate_grouped(const Call& call, const Soc& soc);
ListType list_type_of(const Values& values);
void require_list_length(Count entries);

}  // namespace cubesim
