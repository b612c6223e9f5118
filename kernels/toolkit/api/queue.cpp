// A core's memory: single buffers, and queues of them.
#include "kernels/toolkit/api/queue.hpp"

#include "base/error.hpp"

namespace cubesim {

TensorView AiCore::buffer(Space space, const TensorType& type, Count count) {
    const auto index = static_cast<std::size_t>(space);
    const TensorView first = TensorView::at({space, used_[index]}, type);
    const Bytes size = first.end - first.origin.offset;
    if (const Bytes left = capacity_[index] - used_[index]; size > left / count) {
        throw ProgramError("{} overflows: {} x {} bytes for {} {} do not fit into the {} that are left of its {}",
                           name_of(space), count, size, name_of(type.dtype), shape_text(first.shape()), left,
                           capacity_[index]);
    }
    used_[index] += count * size;
    return first.with<const void*>(&TensorView::owner, this);
}

void AiCore::move_free_memory(Space space, Bytes offset) {
    used_[static_cast<std::size_t>(space)] = offset;
    if (space == Space::ub && offset < spare_strip_.end) spare_strip_ = {};
}

std::vector<Count> AiCore::state() const {
    std::vector<Count> state{l0_half};
    state.reserve(64);
    for (const Queue* queue = last_queue_; queue != nullptr; queue = queue->earlier_) {
        const auto [stages, spare, has_flags] = queue->options_;
        const Count turn = queue->allocated_;
        state.insert(state.end(), {turn % stages, turn % (stages + spare), turn - queue->enqueued_,
                                   turn - queue->dequeued_, turn - queue->freed_});
        for (const auto& stage : queue->stages_)
            state.insert(state.end(), {stage.ready_id, stage.free_id.value_or(-1)});
    }
    return state;
}

Queue::Queue(AiCore& core, const Position& position, const FlagNames& names, const TensorType& type,
             const QueueOptions& options)
    : core_(core),
      position_(position),
      names_(names),
      options_(options),
      tile_(core.buffer(position.space, type, options.stages + options.spare)),
      stages_(options.stages) {}

Queue::Stage& Queue::take_turn(Count& done, Count allowed, const char* fault) {
    if (done == allowed) throw ProgramError("{} in the queue of {} x {}", fault, options_.stages, tile_.text());
    return stages_[done++ % options_.stages];
}

TensorView Queue::buffer(Count turn, const Extent& part) const {
    const Bytes shift = turn % (options_.stages + options_.spare) * (tile_.end - tile_.origin.offset);
    TensorView view = is_l0(position_.space) ? tile_.as({tile_.dtype, part}) : tile_.first(part);
    view.origin.offset = tile_.origin.offset + shift;
    view.end = tile_.end + shift;
    return view;
}

TensorView Queue::alloc(const Extent& part) {
    Stage& stage = take_turn(allocated_, freed_ + options_.stages, "deadlock: alloc() finds no buffer freed");
    await_free(stage);
    stage.part = {part.rows, part.columns};
    return buffer(allocated_ - 1, part);
}

void Queue::enque() {
    Stage& stage = take_turn(enqueued_, allocated_, "enque() finds no buffer allocated");
    if (options_.has_flags) stage.ready_id = core_.set(position_.producer, position_.consumer, names_.ready).id;
}

const Queue::Stage& Queue::await_ready() {
    const Stage& stage = take_turn(dequeued_, enqueued_, "deadlock: deque() finds no buffer enqueued");
    if (options_.has_flags) core_.wait({position_.producer, position_.consumer, stage.ready_id, names_.ready});
    return stage;
}

TensorView Queue::deque() {
    const Stage& stage = await_ready();
    return buffer(dequeued_ - 1, stage.part);
}

void Queue::free() {
    Stage& stage = take_turn(freed_, dequeued_, "free() finds no buffer dequeued");
    if (options_.has_flags) stage.free_id = core_.set(position_.consumer, position_.producer, names_.free).id;
}

void Queue::publish_without_flag() { dequeued_ = enqueued_ = allocated_; }

void Queue::drain() {
    for (Stage& stage : stages_) await_free(stage);
}

void Queue::await_free(Stage& stage) {
    if (stage.free_id) core_.wait({position_.consumer, position_.producer, *stage.free_id, names_.free});
    stage.free_id.reset();
}

}  // namespace cubesim
