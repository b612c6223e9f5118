// From a dump as a user saved it to a tensor that can be compared with one of a plan's outputs.
#pragma once

#include <filesystem>

#include "kernels/plan.hpp"

namespace cubesim {

/// The option and keyword for an output's dump: "expected" for "out", and "expected_scale" for "out_scale".
std::string dump_name(const TensorSlot& output);

/// The dump with the output's shape and type. It may be flat, have neighbouring dimensions joined or parted, and hold
/// 16-bit floats widened to float32. Throws InputError if it cannot be that output.
Tensor as_dump_of(const TensorUse& output, const Tensor& dump);

/// The same from a tensor file.
Tensor read_dump(const TensorUse& output, const std::filesystem::path& name);

}  // namespace cubesim
