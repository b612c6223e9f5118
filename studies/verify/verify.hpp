// Compares a device's dump with our result, and explains a difference.
#pragma once

#include "studies/document.hpp"
#include "studies/run/operands.hpp"

namespace cubesim {

/// Bit for bit, unless a tolerance in ULPs is given. `ours` is the call's result, and `dump` has its shape and type.
Json verify(const LoadedJob& call, const Tensor& ours, const Tensor& dump, std::optional<std::int64_t> ulp,
            const ValueOptions& options);

}  // namespace cubesim
