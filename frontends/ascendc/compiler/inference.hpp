// Which kinds of core a kernel needs if it does not say: those for whose units its machine code calls the API.
#pragma once

#include <string>

#include "frontends/ascendc/compiler/rewriter.hpp"
#include "model/isa/pipe.hpp"

namespace cubesim::ascendc {

/// The bytes of `site_has_work`, in ascendc/launch.h, for one copy of a file. `dump` is what `objdump --syms --reloc`
/// prints of its object, in which each function has a section of its own.
std::string sites_with_work(std::string_view dump, const LaunchSites& sites, CoreKind kind);

}  // namespace cubesim::ascendc
