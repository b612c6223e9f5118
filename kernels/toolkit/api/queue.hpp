// Ascend C's TQue: buffers that pass in turn from one pipe to another, with the flags that this takes.
#pragma once

#include <optional>
#include <vector>

#include "kernels/toolkit/api/ai_core.hpp"

namespace cubesim {

/// Where a queue's buffers lie, and the pipes that fill and empty them.
struct Position {
    Space space;
    Pipe producer;
    Pipe consumer;
};

namespace position {

constexpr Position l1{Space::l1, Pipe::mte2, Pipe::mte1};
constexpr Position vecin{Space::ub, Pipe::mte2, Pipe::vector};
constexpr Position vecout{Space::ub, Pipe::vector, Pipe::mte3};
constexpr Position l0c(const Capabilities& chip) {
    return {Space::l0c, Pipe::cube, chip.has_fixpipe ? Pipe::fixpipe : Pipe::vector};
}

}  // namespace position

/// What listings and traces call a queue's two flags.
struct FlagNames {
    std::string_view ready;
    std::string_view free;
};

struct QueueOptions {
    Count stages = 1;       ///< buffers that may be in use at once
    Count spare = 0;        ///< further ones, so that a buffer may still be read after it is freed
    bool has_flags = true;  ///< without them, as under the unit flag, the buffers only take turns
};

/// Each buffer goes through alloc, enque, deque and free, and buffers keep their order. A call out of turn, at which a
/// device would hang or stop, throws ProgramError.
class Queue {
public:
    Queue(AiCore& core, const Position& position, const FlagNames& names, const TensorType& type,
          const QueueOptions& options = {});
    Queue(const Queue&) = delete;

    AiCore& core() const { return core_; }
    Count stages() const { return options_.stages; }
    /// The first buffer.
    const TensorView& tile() const { return tile_; }

    /// The producer waits for a free buffer. A part of one keeps its pitch, except in L0, which packs its fractals.
    TensorView alloc(const Extent& part);
    TensorView alloc() { return alloc(tile_.extent()); }
    void enque();
    /// The consumer waits until the oldest buffer is full.
    TensorView deque();
    void free();

    void publish() {
        enque();
        await_ready();
    }
    /// For a buffer that another queue's flag covers.
    void publish_without_flag();
    /// WAITs for the flags of the last frees.
    void drain();

private:
    friend AiCore;

    struct Stage {
        Extent part = 0;
        Count ready_id = 0;
        std::optional<Count> free_id;
    };

    /// The stage at which `done` stands, which then advances. It cannot pass `allowed`.
    Stage& take_turn(Count& done, Count allowed, const char* fault);
    TensorView buffer(Count turn, const Extent& part) const;
    const Stage& await_ready();
    void await_free(Stage& stage);

    AiCore& core_;
    const Queue* earlier_ = std::exchange(core_.last_queue_, this);
    Position position_;
    FlagNames names_;
    QueueOptions options_;
    TensorView tile_;
    std::vector<Stage> stages_;
    Count allocated_ = 0;
    Count enqueued_ = 0;
    Count dequeued_ = 0;
    Count freed_ = 0;
};

}  // namespace cubesim
