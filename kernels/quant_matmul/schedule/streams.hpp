// The instruction stream of each kind of core. `setup` must outlive the stream.
#pragma once

#include "kernels/quant_matmul/schedule/kernel_setup.hpp"
#include "model/isa/program.hpp"

namespace cubesim {

Stream matmul_stream(const KernelSetup& setup, Count group, Count member);

/// The 310P's pp kernels.
Stream pp_stream(const KernelSetup& setup, Count group);

// Which core computes which blocks of the output, and in what order.

Generator<OutputBlock> blocks_of(const KernelSetup& setup, Count core);

}  // namespace cubesim
