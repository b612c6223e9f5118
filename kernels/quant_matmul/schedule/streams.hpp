// The instruction stream of each kind of core. `setup` must outlive the stream.
#pragma once

#include "kernels/quant_matmul/schedule/kernel_setup.hpp"
#include "model/isa/program.hpp"

namespace cubesim {

/// The cube-only kernels of A2/A3, and the 310P's general kernel.
Stream direct_stream(const KernelSetup& setup, Count core);

/// The two sides of the mixed kernels.
Stream cube_stream(const KernelSetup& setup, Count core);
Stream vector_stream(const KernelSetup& setup, Count core, Count vector_core);

/// The 310P's pp kernels.
Stream pp_stream(const KernelSetup& setup, Count core);

}  // namespace cubesim
