// Turns a block's copies and vector instructions into chains. It works from the instructions alone, so it serves every
// kernel.
#pragma once

#include <boost/icl/interval_set.hpp>
#include <vector>

#include "model/isa/code_block.hpp"
#include "model/run/fusion/fused_block.hpp"

namespace cubesim {

using UbBytes = boost::icl::interval_set<Bytes, std::less, boost::icl::right_open_interval<Bytes>>;

/// `live` comes with the bytes of UB that may be read after the block, and leaves with those that may be read from its
/// start on. The result refers to the instructions.
std::vector<FusedStep> fuse(std::span<const Instruction> instructions, UbBytes& live);

}  // namespace cubesim
