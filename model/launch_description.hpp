// A launch of any operator, as one row of a profile describes it.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/numbers/dtype.hpp"
#include "base/shape.hpp"
#include "model/numbers/nz_layout.hpp"

namespace cubesim {

/// An optional input that was not passed is a default ProfiledTensor, or is left out of the list.
struct ProfiledTensor {
    Shape shape;                 ///< as stored, so an NZ tensor usually shows its blocked, padded shape
    std::optional<DType> dtype;  ///< nothing if the profile names none, or one that is not modelled
    Format format = Format::nd;
    std::string other_dtype;         ///< the profile's name for a type that is not modelled
    std::optional<bool> transposed;  ///< a profiler does not record this; our own files do, for the first two inputs

    bool absent() const { return shape.empty() || std::ranges::count(shape, 0) > 0; }

    auto operator<=>(const ProfiledTensor&) const = default;
};

struct LaunchDescription {
    std::string type;  ///< the profiler's name for the operator, such as "QuantBatchMatmulV3"
    std::string api;   ///< the call that made the launch, such as "aclnnQuantMatmulV5"; written, and never read back
    std::vector<ProfiledTensor> inputs;
    std::vector<ProfiledTensor> outputs;  ///< a plain table may give none, or give their types alone
    /// What else the time depends on and a profiler does not record, such as the rows of each expert. Our own files
    /// keep these in one column. A value holds neither ';' nor '='.
    std::map<std::string, std::string> attributes;

    auto operator<=>(const LaunchDescription&) const = default;
};

}  // namespace cubesim
