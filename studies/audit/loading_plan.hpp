// How vllm-ascend would load a checkpoint on one rank, for cubesim.load_model to follow.
#pragma once

#include <filesystem>
#include <optional>

#include "studies/audit/audit.hpp"

namespace cubesim {

/// The `dtype` to serve in, the weights' `files`, the decoder's `prefix` and `head`, the int8 `projections`, the
/// `norm_biases`, the tensors that are `left_out`, and `warnings`. Throws InputError if the audit finds an error, or a
/// layer's scheme is not modelled.
Json loading_plan(const std::filesystem::path& folder, const Platform& platform, std::optional<DType> dtype);

}  // namespace cubesim
