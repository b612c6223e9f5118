#pragma once

namespace cubesim {

/// The defaults describe a layer inside a running model: weights in DRAM, activations still in L2.
struct TimingOptions {
    bool warm_weights = false;
    bool cold_activations = false;
    bool static_graph = false;  ///< the tiling was compiled into the kernel, which then starts sooner
    bool warm_code = false;     ///< the same kernel has just run, and the cores still have its code

    /// Whether L2 starts full of earlier results that are still to be written back. It does not in a loop over one
    /// layer, nor where even the activations have left it.
    bool starts_dirty() const { return !warm_weights && !warm_code && !cold_activations; }
};

}  // namespace cubesim
