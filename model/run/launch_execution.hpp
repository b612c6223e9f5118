// The step of execute_program() for one launch, for a caller that has its own state of the chip.
#pragma once

#include "model/isa/checked_program.hpp"
#include "model/run/deferring_core.hpp"

namespace cubesim {

/// `threads` is as in ValueOptions. Throws ProgramError.
void execute_launch(const CheckedProgram& program, const Launch& launch, ChipState& chip, InputLayouts& inputs,
                    int threads);

}  // namespace cubesim
