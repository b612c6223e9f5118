// How long each instruction takes on its own pipe, with the rest of the chip idle.
#pragma once

#include <span>
#include <vector>

#include "model/chip/soc.hpp"
#include "model/isa/instruction.hpp"
#include "model/numbers/nz_layout.hpp"
#include "sim/penalties.hpp"
#include "traces/timing.hpp"

namespace cubesim {

/// The pipe can start its next instruction after `busy`; the results can be used `latency` later.
struct Cost {
    Cause cause;
    Cycles busy;
    Cycles latency;
    Penalties penalties{};  ///< parts of `busy`

    bool operator==(const Cost&) const = default;
};

/// How an access to global memory is cut up. Rows start at each place in a line equally often, so these are means.
struct Requests {
    double count = 0;  ///< one for each line that a row touches, or at a badly aligned pitch for each 128 bytes
    double lines = 0;  ///< a line that two rows share counts twice, unless they follow one another without a gap
    double bytes = 0;  ///< aligned rows are rounded up to 128 bytes, and the others take every line that they touch
};

Requests requests_of(const Access& access, const Soc& soc);

/// A load or a store, with the rest of the chip idle and every line in L2.
struct Transfer {
    Access access;
    bool bypass_l2 = false;
    Requests requests;
    Requests if_aligned;  ///< if each row started a line
    Cost cost;
    Cycles row_work = 0;   ///< the part of cost.busy that cannot overlap with asking for missing lines
    Cycles miss_work = 0;  ///< what that asking takes, if all lines are missing
};

/// Transfers whose offsets differ by a multiple of this cost the same.
Bytes cost_period(const Soc& soc);

/// For a copy from or to global memory.
Transfer transfer_of(const Copy& op, const Soc& soc);
Transfer transfer_of(const Nd2Nz& op, const Soc& soc);

Cost cost_of(const Fixpipe& op, const Soc& soc);

/// All that a core needs to know of the commonest instructions, without their operands. It has to read any `other`.
struct Decoded {
    /// A `sync` is a SET that its WAIT follows at once, and neither can be behind a store.
    enum class Kind : std::uint8_t { other, work, mmad, load, scalar, loop, set, sync, wait, barrier };

    Kind kind = Kind::other;
    Pipe pipe = Pipe::scalar;  ///< of a flag, the one that sets it
    Pipe to = Pipe::scalar;
    UnitFlag unit_flag = UnitFlag::off;
    /// A flag's number in its core, a load's in BlockCosts::loads, or else that of its cost in BlockCosts::costs.
    std::uint32_t index = 0;
};

constexpr std::size_t flags_per_core = all_pipes.size() * all_pipes.size() * flags_per_pipe_pair;

/// A load from global memory. What it costs depends on its offset only through the place where it starts in a line.
struct KnownLoad {
    std::size_t global_use;  ///< which of the block's offsets is its own
    mutable Transfer last;   ///< at the offset where a core last issued it
};

/// What is worked out once for a block of code.
struct BlockCosts {
    std::vector<Decoded> decoded;
    std::vector<Cost> costs;  ///< few, since instructions share them; `busy` is also the length of a loop
    std::vector<KnownLoad> loads;
    Traffic traffic;  ///< into and out of the core's buffers

    void add_traffic_to(Traffic& total) const {
        for (const auto bytes : {&Traffic::l1_written, &Traffic::l0a_written, &Traffic::l0b_written, &Traffic::l0c_read,
                                 &Traffic::ub_written})
            total.*bytes += traffic.*bytes;
    }
};

BlockCosts costs_of(std::span<const Instruction> code, const Soc& soc);

}  // namespace cubesim
