// What every core of the matmul launch knows, and the toolkit's parts as the tiling configures them.
#pragma once

#include <memory>

#include "kernels/quant_matmul/problem.hpp"
#include "kernels/quant_matmul/tiling.hpp"
#include "kernels/toolkit/matmul/epilogue.hpp"
#include "kernels/toolkit/matmul/hand_off.hpp"
#include "kernels/toolkit/matmul/matmul_loop.hpp"

namespace cubesim {

struct KernelSetup {
    Soc soc;
    Problem problem;  ///< as launched
    Tiling tiling;
    bool k_stagger = true;
    MatmulTensors tensors;
    Address workspace;

    BlockShape block_shape() const;
    MatmulLoop matmul_loop(AiCore& core, Count group) const;
    std::unique_ptr<HandOff> hand_off(AiCore& core, Count group) const;
    std::unique_ptr<Epilogue> epilogue(AiCore& core) const;
};

/// The workspace that the hand-off uses.
Bytes hand_off_bytes(const Problem& problem, const Tiling& tiling);

}  // namespace cubesim
