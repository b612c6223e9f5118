// What the headers lack, the compiler reports as unknown, often many times over. This finds the cause.
#pragma once

#include <string>

namespace cubesim::ascendc {

/// Throws NotModelled if the compiler's first error is about a name or a header of the vendor's.
void refuse_if_not_modelled(const std::string& diagnostics);

}  // namespace cubesim::ascendc
