// The steps from Ascend C source to a program. A file that launches kernels is compiled twice, since its code may
// depend on the kind of core: the vector cores' copy is also the host's, and the cube's is hidden from the linker.
#pragma once

#include <stdexcept>

#include "frontends/ascendc/compiler/options.hpp"

namespace cubesim::ascendc {

/// A tool has failed, and what it said has been printed.
struct ToolFailure : std::exception {
    explicit ToolFailure(int status) : status(status) {}

    int status;
};

/// `root` holds include/ and lib64/. Throws ToolFailure, NotModelled and InputError.
void build(const CompilerOptions& options, const std::filesystem::path& root);

}  // namespace cubesim::ascendc
