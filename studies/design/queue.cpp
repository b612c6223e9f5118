#include "studies/design/queue.hpp"

#include "base/error.hpp"
#include "studies/design/builder.hpp"

namespace cubesim::design {
namespace {

/// L1 and UB keep the pitch of the whole tile. L0 packs the fractals that are there.
TensorView corner_of(const TensorView& tile, const Shape& shape) {
    if (is_l0(tile.space())) return tile.reinterpreted(shape, tile.dtype, 0);
    if (shape.size() != tile.rank) throw ProgramError("{} is no corner of {}", shape_text(shape), tile.text());
    return tile.slice({0, tile.rank == 2 ? shape.front() : 1}, {0, shape.back()});
}

}  // namespace

Queue::Queue(CoreBuilder& core, const Channel& channel, Allocator& memory, const TensorView& tile, Count stages,
             bool has_flags)
    : core_(core),
      ring_(core.code(), channel, memory, tile.extent, stages),
      tile_(tile),
      has_flags_(has_flags),
      stages_(stages) {}

Queue::Stage& Queue::take_turn(Count& done, Count allowed, std::string_view fault) {
    if (done == allowed) throw ProgramError("{} in the queue of {} x {}", fault, stages_.size(), tile_.text());
    return stages_[done++ % std::ssize(stages_)];
}

TensorView Queue::alloc(const std::optional<Shape>& shape) {
    TensorView tensor = shape ? corner_of(tile_, *shape) : tile_;
    Stage& stage = take_turn(allocated_, freed_ + std::ssize(stages_), "deadlock: alloc() finds no buffer freed");
    tensor.origin.offset = ring_.acquire();
    return stage.tensor = tensor;
}

void Queue::enque() {
    Stage& stage = take_turn(enqueued_, allocated_, "enque() finds no buffer allocated");
    if (has_flags_) stage.ready = ring_.announce();
}

TensorView Queue::deque() {
    const Stage& stage = take_turn(dequeued_, enqueued_, "deadlock: deque() finds no buffer enqueued");
    if (has_flags_) core_.code().wait(stage.ready);
    return stage.tensor;
}

void Queue::free() {
    take_turn(freed_, dequeued_, "free() finds no buffer dequeued");
    if (has_flags_) ring_.release();
}

}  // namespace cubesim::design
