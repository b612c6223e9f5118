// How long each instruction takes on its own pipe, with the rest of the chip idle.
#pragma once

#include <span>
#include <vector>

#include "model/chip/soc.hpp"
#include "model/isa/instruction.hpp"
#include "model/numbers/nz_layout.hpp"
#include "traces/timing.hpp"

namespace cubesim {

/// The pipe can start its next instruction after `busy`; the results can be used `latency` later.
struct Cost {
    Cause cause;
    Cycles busy;
    Cycles latency;
};

/// What an access to global memory weighs on the paths that carry it. Aligned rows go in requests of 128 bytes or more;
/// the others take every line that they touch.
Bytes carried_bytes(const Access& access, const Soc& soc);

/// Each row asks for every line that it touches, unless the rows follow one another without a gap.
Count requested_lines(const Access& access, const Soc& soc);

/// A row that starts inside one line of L2 and runs on into the next writes two lines in part.
Count partial_lines(const Access& access, const Soc& soc);

Cost cost_of(const Copy& op, const Soc& soc);
Cost cost_of(const Nd2Nz& op, const Soc& soc);
Cost cost_of(const Fixpipe& op, const Soc& soc);

/// All that a core needs to know of the commonest instructions, in a quarter of their size. It has to read any `other`.
struct Decoded {
    enum class Kind : std::uint8_t { other, work, loop, set, wait, barrier };

    Cost cost{};  ///< of work for a pipe; `busy` is the length of a loop
    Kind kind = Kind::other;
    Pipe pipe = Pipe::scalar;  ///< of a flag, the one that sets it
    Pipe to = Pipe::scalar;
    std::uint8_t id = 0;
};

/// What is worked out once for a block of code. The cost of reaching global memory depends on the offset, so a core
/// works that out as it issues the instruction.
struct BlockCosts {
    std::vector<Decoded> decoded;
    Traffic traffic;  ///< into and out of the core's buffers

    void add_traffic_to(Traffic& total) const {
        for (const auto bytes : {&Traffic::l1_written, &Traffic::l0a_written, &Traffic::l0b_written, &Traffic::l0c_read,
                                 &Traffic::ub_written})
            total.*bytes += traffic.*bytes;
    }
};

BlockCosts costs_of(std::span<const Instruction> code, const Soc& soc);

}  // namespace cubesim
