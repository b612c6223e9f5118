// Ways to make one layer's matmul faster on a device, without any change to CANN's code.
#pragma once

#include "studies/model/serving.hpp"
#include "studies/tune/remedy.hpp"

namespace cubesim {

struct Remedies {
    std::vector<Remedy> best;  ///< for each layer; of no kind unless something gains 1%
    std::string bank_entry;    ///< empty unless one speeds some of the layers up, and slows none down
};

/// For matmuls that one entry of a knowledge bank would match, by rising m.
Remedies find_remedies(const Platform& platform, const std::vector<LaunchCall>& layers, const TimingOptions& timing,
                       double effort);

}  // namespace cubesim
