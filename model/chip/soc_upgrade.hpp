// Parameters that earlier releases had, and what became of them.
#pragma once

#include <string_view>

#include "model/chip/soc.hpp"

namespace cubesim {

/// Applies one parameter of a description of version soc.upgraded_from. Returns false, and does nothing, if it still
/// means what it did. Otherwise it adds to soc.upgrade_notes. `base` is the built-in SoC that the description builds
/// on.
bool upgrade_parameter(Soc& soc, const Soc& base, std::string_view key, double value, Evidence evidence);

/// Throws InputError, naming what replaced it, if `key` is a parameter that no longer exists.
void refuse_retired_parameter(std::string_view key);

}  // namespace cubesim
