// What a user would want to be told about a call's numbers.
#pragma once

#include "studies/run/planning.hpp"

namespace cubesim {

struct OutputFindings {
    Elements elements = 0;
    Count saturated = 0;  ///< at the end of their type's range, or infinite
    Count nan = 0;
    std::string nan_origin;   ///< where the first NaN is, and which input it comes from
    std::string_view caveat;  ///< why a device's bits may differ
};

/// How far results can be trusted, given why a device's bits may differ from them.
constexpr std::string_view grade_of(std::string_view caveat) {
    return caveat.empty() ? "device's bits" : "within a tolerance";
}

/// Of the call's first output.
OutputFindings output_findings(const LoadedPlan& call, const Tensor& out);

}  // namespace cubesim
