// How the profiler's files spell a launch's tensors.
#pragma once

#include <array>
#include <string_view>

#include "model/launch_description.hpp"

namespace cubesim {

constexpr std::array<std::string_view, 6> tensor_columns{"Input Shapes",  "Input Data Types",  "Input Formats",
                                                         "Output Shapes", "Output Data Types", "Output Formats"};

/// The cells of the shapes, the types and the formats.
std::array<std::string, 3> tensor_cells(const std::vector<ProfiledTensor>& tensors);

/// The tensors in such cells, of which any may be empty. Throws InputError.
std::vector<ProfiledTensor> tensors_in(std::string_view shapes, std::string_view dtypes, std::string_view formats);

}  // namespace cubesim
