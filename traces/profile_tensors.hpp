// How the profiler's CSV files spell a launch's tensors.
#pragma once

#include "base/files/csv.hpp"
#include "kernels/quant_matmul/problem.hpp"

namespace cubesim {

constexpr std::array<std::string_view, 6> tensor_columns{"Input Shapes",  "Input Data Types",  "Input Formats",
                                                         "Output Shapes", "Output Data Types", "Output Formats"};

/// The cells of those columns.
std::vector<std::string> tensor_cells(const Problem& problem);

/// Transposes are not recorded, so they are inferred from k; where k = n leaves that open, `usually_transposed`
/// decides. Throws InputError with the reason why the row cannot be simulated.
Problem problem_from_tensor_cells(const CsvRow& row, bool usually_transposed);

}  // namespace cubesim
