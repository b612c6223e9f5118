// What the headers lack, the compiler reports as unknown, often many times over. This finds the cause.
#pragma once

#include <string>

namespace cubesim::ascendc {

/// Throws NotModelled if the compiler's first faulty line has a name or a header of the vendor's.
void refuse_if_not_modelled(const std::string& diagnostics);

/// A line to follow errors that a missing overload or member of ours may have caused, and otherwise nothing.
std::string hint_for(const std::string& diagnostics);

}  // namespace cubesim::ascendc
