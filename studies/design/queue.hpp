// Ascend C's TQue: buffers that pass in turn from one pipe to another, with the flags that this takes.
#pragma once

#include <optional>
#include <vector>

#include "kernels/toolkit/assembler.hpp"
#include "studies/design/tensor_view.hpp"

namespace cubesim::design {

class CoreBuilder;

/// Each buffer goes through alloc, enque, deque and free, and buffers keep their order. A call out of turn, at which a
/// device would hang or stop, throws ProgramError.
class Queue {
public:
    /// `tile` is the layout of one buffer. Without `has_flags`, as with the unit flag, the buffers only take turns.
    Queue(CoreBuilder& core, const Channel& channel, Allocator& memory, const TensorView& tile, Count stages,
          bool has_flags);

    CoreBuilder& core() const { return core_; }

    /// The whole buffer, or a corner of this shape.
    TensorView alloc(const std::optional<Shape>& shape);
    void enque();
    TensorView deque();
    void free();

    /// WAITs for the flags of the last frees.
    void drain() { ring_.drain(); }

private:
    struct Stage {
        TensorView tensor;
        Flag ready;
    };

    /// The stage at which `done` stands, which then advances. It cannot pass `allowed`.
    Stage& take_turn(Count& done, Count allowed, std::string_view fault);

    CoreBuilder& core_;
    BufferRing ring_;
    TensorView tile_;
    bool has_flags_;
    std::vector<Stage> stages_;
    Count allocated_ = 0;
    Count enqueued_ = 0;
    Count dequeued_ = 0;
    Count freed_ = 0;
};

}  // namespace cubesim::design
