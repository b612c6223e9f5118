// The options that say how a model is served, which `model` and `audit` share.
#pragma once

#include "frontends/cli/arguments.hpp"

namespace cubesim::cli {

inline void accept_serving(Arguments& arguments) {
    arguments.accept("expert-parallel", "", "each of the tp x dp ranks has its own routed experts");
    arguments.accept("dtype", "TYPE", "bfloat16 or float16; by default the model's own, and float16 on the 310P");
    arguments.accept("nd-weights", "", "weights stay ND, as with VLLM_ASCEND_ENABLE_NZ=0");
}

inline std::optional<DType> chosen_dtype(const Arguments& arguments) {
    return arguments.has("dtype") ? std::optional(parse_dtype(arguments.text("dtype"))) : std::nullopt;
}

}  // namespace cubesim::cli
