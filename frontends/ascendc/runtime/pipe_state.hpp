// What a TPipe and its queues keep on one core: which memory and which flags are taken, and where each buffer stands.
#pragma once

#include <bitset>
#include <deque>
#include <optional>
#include <vector>

#include "frontends/ascendc/include/ascendc/calls.h"
#include "model/isa/instruction.hpp"

namespace cubesim::ascendc {

class Core;

/// Each method throws ProgramError for a call at which a device would stop or hang.
class PipeState {
public:
    explicit PipeState(Core& core) : core_(core) {}

    void open();
    void reset();
    void destroy();
    Bytes reserve(Space space, Bytes bytes, Count buffers = 1);

    Count free_id(Pipe from, Pipe to);
    Count take_id(Pipe from, Pipe to);
    void release_id(Pipe from, Pipe to, Count id);

    /// Returns the queue's number.
    Count add_queue(const calls::InitQueue& call);
    Count use_queue(const calls::UseQueue& call);

    bool is_free(std::int32_t buffer) const { return buffers_.at(buffer).state == State::free; }

    void* latest_pipe = nullptr;  ///< for GetTPipePtr

private:
    enum class State : std::uint8_t { free, held, enqueued };

    struct Buffer {
        calls::Buffer place;
        State state = State::free;
        std::optional<Flag> pending;  ///< set, and not yet awaited
    };
    struct Queue {
        Pipe producer;
        Pipe consumer;
        Count depth;
        Count first;  ///< of its buffers
        Count buffers;
        Count next = 0;
        std::deque<Count> enqueued;
    };

    calls::Buffer alloc(Queue& queue);
    calls::Buffer deque(Queue& queue);
    void enque(Queue& queue, Count number);
    void free(const Queue& queue, Count number);
    Buffer& held_buffer(const Queue& queue, Count number, std::string_view call);
    void set_flag(Buffer& buffer, Pipe from, Pipe to, std::string_view guards);
    void await_flag(Buffer& buffer);
    void await_frees(Count first, Count end);
    void forget();

    Core& core_;
    std::array<Bytes, local_space_count> used_{};
    Count reserved_buffers_ = 0;
    PerPipe<PerPipe<std::bitset<flags_per_pipe_pair>>> taken_ids_{};
    // Numbers are not used again, so that a stale queue is not taken for a new one.
    std::vector<Buffer> buffers_;
    std::vector<Queue> queues_;
    Count first_live_buffer_ = 0;
    bool holds_l0_flags_ = false;
};

}  // namespace cubesim::ascendc
