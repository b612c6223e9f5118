#pragma once

#include <string_view>

namespace cubesim {

/// Throws the InputError for a name that is not a built-in SoC's. For a family's or a product's name it says which
/// chips that may mean, or that the family is not modelled.
[[noreturn]] void refuse_soc_name(std::string_view name);

}  // namespace cubesim
