#include "frontends/ascendc/runtime/pipe_state.hpp"

#include <algorithm>

#include "frontends/ascendc/runtime/core.hpp"

namespace cubesim::ascendc {
namespace {

constexpr Count max_pipe_buffers = 64;
constexpr Count max_buffers_ever = 1'000'000;

/// A cube core's TPipe sets so many flags from the cube to MTE1, for the Matmul object.
constexpr Count l0_flags = 3;
constexpr std::string_view l0_flags_guard = "the TPipe's own";

/// The pipes that fill and that empty a queue's buffers.
std::pair<Pipe, Pipe> pipes_of_queue(AscendC::TPosition from, AscendC::TPosition to) {
    using enum AscendC::Hardware;
    const std::pair path{GetPhyType(from), GetPhyType(to)};
    if (from == AscendC::TPosition::VECIN && to == AscendC::TPosition::VECOUT) return {Pipe::mte2, Pipe::mte3};
    if (from == AscendC::TPosition::VECOUT && to == AscendC::TPosition::VECIN) return {Pipe::mte2, Pipe::mte3};
    if (path == std::pair(GM, UB)) return {Pipe::mte2, Pipe::vector};
    if (path == std::pair(UB, GM)) return {Pipe::vector, Pipe::mte3};
    if (path == std::pair(UB, UB)) return {Pipe::vector, Pipe::vector};
    if (path == std::pair(GM, L1)) return {Pipe::mte2, Pipe::mte1};
    if (path == std::pair(L1, FIXBUF)) return {Pipe::mte1, Pipe::fixpipe};
    if (path.first == L1 && (path.second == L0A || path.second == L0B || path.second == BIAS))
        return {Pipe::mte1, Pipe::cube};
    if (path == std::pair(L0C, GM)) return {Pipe::cube, Pipe::fixpipe};
    throw NotModelled("a queue between these two positions");
}

}  // namespace

void PipeState::forget() {
    used_ = {};
    reserved_buffers_ = 0;
    taken_ids_ = {};
    first_live_buffer_ = std::ssize(buffers_);
    for (Count id = 0; holds_l0_flags_ && id < l0_flags; ++id) take_id(Pipe::cube, Pipe::mte1);
}

void PipeState::open() {
    if (core_.kind == CoreKind::cube && !std::exchange(holds_l0_flags_, true)) {
        for (Count id = 0; id < l0_flags; ++id) core_.set_flag({Pipe::cube, Pipe::mte1, id, l0_flags_guard});
    }
    forget();
}

void PipeState::reset() {
    await_frees(first_live_buffer_, std::ssize(buffers_));
    forget();
}

/// The buffers stay usable, as libraries expect that take their memory from a TPipe and then destroy it.
void PipeState::destroy() {
    await_frees(0, std::ssize(buffers_));
    for (Count id = 0; holds_l0_flags_ && id < l0_flags; ++id)
        core_.wait_flag({Pipe::cube, Pipe::mte1, id, l0_flags_guard});
    holds_l0_flags_ = false;
    core_.emit(Barrier{});
}

Bytes PipeState::reserve(Space space, Bytes bytes, Count buffers) {
    reserved_buffers_ += buffers;
    if (reserved_buffers_ > max_pipe_buffers)
        throw ProgramError("InitBuffer: a TPipe has at most {} buffers", max_pipe_buffers);
    Bytes& used = used_[static_cast<std::size_t>(space)];
    const Bytes capacity = capacity_of(space, core_.soc());
    // CATLASS reserves more of the tables than they have, so only the instructions that reach too far are refused.
    const bool is_table = space == Space::bias_table || space == Space::fixpipe_buffer;
    if (!is_table && used + buffers * bytes > capacity) {
        throw ProgramError("InitBuffer overflows {}: {} x {} bytes do not fit, as {} of its {} are taken",
                           name_of(space), buffers, bytes, used, capacity);
    }
    return std::exchange(used, used + buffers * bytes);
}

Count PipeState::free_id(Pipe from, Pipe to) {
    const auto& taken = taken_ids_[from][to];
    if (taken.all())
        throw ProgramError("all {} event ids from {} to {} are taken", flags_per_pipe_pair, name_of(from), name_of(to));
    Count id = 0;
    while (taken[id]) ++id;
    return id;
}

Count PipeState::take_id(Pipe from, Pipe to) {
    const Count id = free_id(from, to);
    taken_ids_[from][to].set(id);
    return id;
}

void PipeState::release_id(Pipe from, Pipe to, Count id) {
    if (id < 0 || id >= flags_per_pipe_pair) throw ProgramError("{} is no event id", id);
    taken_ids_[from][to].reset(id);
}

Count PipeState::add_queue(const calls::InitQueue& call) {
    const auto [producer, consumer] = pipes_of_queue(call.from, call.to);
    if (call.buffers == 0) throw ProgramError("InitBuffer: a queue needs at least one buffer");
    if (std::ssize(buffers_) > max_buffers_ever)
        throw ProgramError("this core has made {} buffers, which is the limit: is a loop endless?", max_buffers_ever);
    const AscendC::TPosition position = GetPhyType(call.to) == AscendC::Hardware::GM ? call.from : call.to;
    const Bytes start = reserve(space_of(GetPhyType(position)), call.bytes, call.buffers);
    queues_.push_back({producer, consumer, call.depth, std::ssize(buffers_), call.buffers});
    for (Count index = 0; index < call.buffers; ++index) {
        const auto number = static_cast<std::int32_t>(buffers_.size());
        buffers_.push_back({{number, static_cast<std::uint32_t>(start + index * call.bytes), call.bytes}});
    }
    return std::ssize(queues_);
}

Count PipeState::use_queue(const calls::UseQueue& call) {
    if (call.queue < 1 || call.queue > std::ssize(queues_))
        throw ProgramError("this queue has no buffers: give it some with InitBuffer");
    Queue& queue = queues_[call.queue - 1];
    const auto first = buffers_.begin() + queue.first;
    using enum calls::UseQueue::Action;
    switch (call.action) {
        case alloc: *call.buffer = this->alloc(queue); break;
        case enque: this->enque(queue, call.buffer->number); break;
        case deque: *call.buffer = this->deque(queue); break;
        case free: this->free(queue, call.buffer->number); break;
        case await_frees: this->await_frees(queue.first, queue.first + queue.buffers); break;
        case count_enqueued: return std::ssize(queue.enqueued);
        case count_idle: return std::ranges::count(first, first + queue.buffers, State::free, &Buffer::state);
    }
    return 0;
}

calls::Buffer PipeState::alloc(Queue& queue) {
    for (Count tried = 0; tried < queue.buffers; ++tried) {
        Buffer& buffer = buffers_[queue.first + std::exchange(queue.next, (queue.next + 1) % queue.buffers)];
        if (buffer.state != State::free) continue;
        await_flag(buffer);
        buffer.state = State::held;
        return buffer.place;
    }
    throw ProgramError("AllocTensor: the queue has no free buffer, as all {} are in use: call FreeTensor first",
                       queue.buffers);
}

PipeState::Buffer& PipeState::held_buffer(const Queue& queue, Count number, std::string_view call) {
    if (number < queue.first || number >= queue.first + queue.buffers)
        throw ProgramError("{}: the tensor is not one of this queue's", call);
    Buffer& buffer = buffers_[number];
    if (buffer.state == State::free) throw ProgramError("{}: the tensor has already been freed", call);
    if (buffer.state == State::enqueued)
        throw ProgramError("{}: the tensor is still in the queue: call DeQue first", call);
    return buffer;
}

void PipeState::enque(Queue& queue, Count number) {
    Buffer& buffer = held_buffer(queue, number, "EnQue");
    if (std::ssize(queue.enqueued) >= queue.depth)
        throw ProgramError("EnQue: the queue is full, as its depth is {}: call DeQue first", queue.depth);
    set_flag(buffer, queue.producer, queue.consumer, "buffer ready");
    buffer.state = State::enqueued;
    queue.enqueued.push_back(number);
}

calls::Buffer PipeState::deque(Queue& queue) {
    if (queue.enqueued.empty()) throw ProgramError("DeQue: the queue is empty: call EnQue first");
    Buffer& buffer = buffers_[queue.enqueued.front()];
    queue.enqueued.pop_front();
    await_flag(buffer);
    buffer.state = State::held;
    return buffer.place;
}

void PipeState::free(const Queue& queue, Count number) {
    Buffer& buffer = held_buffer(queue, number, "FreeTensor");
    set_flag(buffer, queue.consumer, queue.producer, "buffer free");
    buffer.state = State::free;
}

void PipeState::set_flag(Buffer& buffer, Pipe from, Pipe to, std::string_view guards) {
    core_.set_flag(buffer.pending.emplace(Flag{from, to, take_id(from, to), guards}));
}

void PipeState::await_flag(Buffer& buffer) {
    const std::optional<Flag> flag = std::exchange(buffer.pending, std::nullopt);
    if (!flag) return;
    core_.wait_flag(*flag);
    release_id(flag->from, flag->to, flag->id);
}

void PipeState::await_frees(Count first, Count end) {
    for (Count number = first; number < end; ++number) {
        if (buffers_[number].state == State::free) await_flag(buffers_[number]);
    }
}

CUBESIM_HANDLE(calls::ControlPipe) {
    using enum calls::ControlPipe::Action;
    if (call.action == open) core.pipe.open();
    if (call.action == reset) core.pipe.reset();
    if (call.action == destroy) core.pipe.destroy();
    return 0;
}

CUBESIM_HANDLE(calls::Reserve) {
    if (call.memory == AscendC::Hardware::GM) throw NotModelled("a TBuf in global memory");
    return core.pipe.reserve(space_of(call.memory), call.bytes);
}

CUBESIM_HANDLE(calls::InitQueue) { return core.pipe.add_queue(call); }
CUBESIM_HANDLE(calls::UseQueue) { return core.pipe.use_queue(call); }

CUBESIM_HANDLE(calls::UseEventId) {
    const auto [from, to] = pipes_of(call.event);
    using enum calls::UseEventId::Action;
    if (call.action == fetch) return core.pipe.free_id(from, to);
    if (call.action == alloc) return core.pipe.take_id(from, to);
    core.pipe.release_id(from, to, call.id);
    return 0;
}

}  // namespace cubesim::ascendc
