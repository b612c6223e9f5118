// A user's own program as a plan, so that it is checked, run, timed and traced as an operator's call is.
#pragma once

#include "studies/run/planning.hpp"

namespace cubesim {

/// Its slots are the program's inputs and outputs, by their names. Throws ProgramError if it does not fit the chip.
SharedPlan plan_of_program(Soc soc, Program program, std::string title);

/// The program in a file, on the request's chip, or else on the one that the file names. Throws InputError if the file
/// cannot be read, and ProgramError for what it says.
SharedPlan read_program(const std::filesystem::path& file, Request request);

/// The plan's whole program as text, with the types and shapes of its tensors. Throws InputError if it is too long.
std::string program_text(const Plan& plan);

/// One of the plan's inputs or outputs. Throws InputError, which lists them.
const TensorUse& named_tensor(const Plan& plan, std::string_view name, TensorSlot::Kind kind);

/// Needs every input, with its declared type and shape. One that is declared NZ is blocked, unless it already is.
/// Throws InputError.
LoadedPlan with_inputs(SharedPlan plan, const Tensors& inputs);
LoadedPlan with_input_files(SharedPlan plan, const ByName<std::filesystem::path>& files);

}  // namespace cubesim
