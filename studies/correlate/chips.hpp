// Which chip a measured launch is simulated on.
#pragma once

#include "model/chip/soc.hpp"
#include "traces/profile.hpp"

namespace cubesim {

/// How the clues speak against this chip, as a sentence; empty if they do not.
std::string contradiction(const ChipClues& clues, const Soc& soc);

struct InferredChip {
    std::string name;
    std::string note;
};

/// The built-in chip that the clues show, or without any the default one. Throws InputError, which asks for --soc, if
/// they fit none, or several whose times differ.
InferredChip infer_chip(const ChipClues& clues);

/// `soc` with the fitted parameters of `donor`, if the two are of one family.
Soc with_fitted_parameters_of(const Soc& donor, Soc soc);

}  // namespace cubesim
