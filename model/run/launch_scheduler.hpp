// Takes the cores of a launch through their streams without a clock: each runs until a cross-core wait blocks it.
#pragma once

#include <functional>
#include <memory>

#include "model/isa/checked_program.hpp"

namespace cubesim {

/// What a reader of programs does with the instructions of one group. Each core's come in order, and each XWAIT comes
/// after the XSETs that it waits for.
class GroupFollower {
public:
    virtual ~GroupFollower() = default;

    /// The instruction is the one at which `stream` stands. Returns how many it has dealt with: 1, or more, up to
    /// the next cross-core flag or the end of the block.
    virtual std::size_t follow(std::size_t member, const Instruction& instruction, const CheckedStream& stream) = 0;
    /// Called for each core once all streams of the group have ended.
    virtual void finish(std::size_t /*member*/, const CheckedStream& /*stream*/) {}
};

/// Groups are spread over `threads` host threads. A follower is made when its group starts and dropped when it ends,
/// so that the next finds its buffers in the host's cache. Throws ProgramError, also for a deadlock.
void follow_launch(const CheckedProgram& program, const Launch& launch, int threads,
                   const std::function<std::unique_ptr<GroupFollower>(Count group)>& make_follower);

}  // namespace cubesim
