#pragma once

namespace cubesim {

/// The defaults describe a layer inside a running model: weights in DRAM, activations still in L2.
struct TimingOptions {
    bool warm_weights = false;
    bool cold_activations = false;
    bool static_graph = false;  ///< the tiling was compiled into the kernel, which then starts sooner
    bool with_causes = true;    ///< without Timing::cause_us, the same times are found sooner
};

}  // namespace cubesim
