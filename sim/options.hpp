#pragma once

#include "base/quantities.hpp"

namespace cubesim {

/// Enough for a complete trace of most layers, and few enough for a viewer to open.
constexpr Count default_slice_limit = 150'000;

/// The defaults describe a layer inside a running model: weights in DRAM, activations still in L2.
struct TimingOptions {
    bool warm_weights = false;
    bool cold_activations = false;
    bool static_graph = false;     ///< the tiling was compiled into the kernel, which then starts sooner
    bool record_activity = false;  ///< fill Timeline::cores
    Count slice_limit = 0;         ///< above 0, fill Timeline::slices as well
};

}  // namespace cubesim
