// The columns of a user's table that set options, as `sweep` and `correlate` both read them.
#pragma once

#include "base/files/csv.hpp"
#include "studies/run/request.hpp"

namespace cubesim {

/// The option that a heading such as "Out Dtype" means, or null.
const RequestField* option_of_column(std::string_view heading);

/// The cell as the option's text. Throws InputError if it is the end of a number that its thousands separator split.
std::string option_cell(const CsvRow& row, std::size_t column);

/// The operator that has this name, or whose launches the profiler calls so, or null.
const Operator* find_timed_operator(std::string_view name);

}  // namespace cubesim
