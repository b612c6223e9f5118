// A launch with more groups than the chip has cores for runs in rounds.
#pragma once

#include <optional>

#include "model/isa/checked_program.hpp"

namespace cubesim {

/// The program as the chip's own cores see it: where n groups run at once, the i-th is followed by group i + n, and so
/// on. Nothing if every launch fits. `checked` is `program`, and must outlive the result.
std::optional<Program> in_rounds(const Program& program, const CheckedProgram& checked);

}  // namespace cubesim
