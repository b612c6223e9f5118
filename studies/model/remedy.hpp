// Ways to make one layer's matmul faster on a device, without any change to CANN's code.
#pragma once

#include "kernels/quant_matmul/matmul_plan.hpp"
#include "sim/options.hpp"
#include "studies/model/serving.hpp"

namespace cubesim {

struct Remedy {
    enum class Kind : std::uint8_t { none, padding, split, bank };

    Kind kind = Kind::none;
    std::vector<Elements> rows;  ///< of each launch that takes the layer's place
    double duration_us = 0;
    double gain_pct = 0;
    bool beyond_error = false;  ///< the gain is larger than our error for such a difference
    bool changes_bits = false;  ///< a kernel multiplies the scales in the other order
    std::vector<std::string> caveats;

    /// "pad to 336 rows"
    std::string text() const;
};

std::string_view name_of(Remedy::Kind kind);

struct Remedies {
    std::vector<Remedy> best;  ///< for each layer; of no kind unless something gains 1%
    std::string bank_entry;    ///< empty unless one speeds some of the layers up, and slows none down
};

/// For matmuls that one entry of a knowledge bank would match, by rising m.
Remedies find_remedies(const Platform& platform, const std::vector<LaunchCall>& layers, const TimingOptions& timing,
                       double effort);

/// The matmul's own plan of a launch.
MatmulPlan matmul_plan_of(const Platform& platform, const LaunchCall& call);

}  // namespace cubesim
