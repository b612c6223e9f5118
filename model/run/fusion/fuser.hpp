// Turns a block's copies and vector instructions into chains. It works from the instructions alone, so it serves every
// kernel.
#pragma once

#include <boost/icl/interval_set.hpp>
#include <vector>

#include "model/isa/code_block.hpp"
#include "model/run/fusion/fused_block.hpp"

namespace cubesim {

using UbBytes = boost::icl::interval_set<Bytes, std::less, boost::icl::right_open_interval<Bytes>>;

/// `live` has the bytes of UB that may be read after the block. The result refers to the instructions.
std::vector<FusedStep> fuse(std::span<const Instruction> instructions, UbBytes live);

/// The bytes of UB that the instructions may read before they have written them.
UbBytes live_at_start(std::span<const Instruction> instructions);

}  // namespace cubesim
