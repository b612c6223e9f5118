#include "sim/core.hpp"

#include <algorithm>
#include <stdexcept>

namespace cubesim {
namespace {

/// Some hundredths of a second of the host's time.
constexpr std::size_t instructions_between_breaks = 1 << 19;

/// Longer cold code is fetched several lines at a time, which bounds the host's work.
constexpr double max_code_fetches = 64;

/// The serial of a SET that is still pending.
constexpr SignalId unsent_signal = -1;

}  // namespace

Core::Core(const sc_core::sc_module_name& name, Chip& chip, const Place& place, CheckedStream stream)
    : sc_module(name), chip_(chip), soc_(chip.soc), place_(place), stream_(std::move(stream)), scalar_(place.start) {
    for (const Pipe pipe : all_pipes) {
        if (pipe == Pipe::scalar || !has_pipe(stream_.core_kind(), pipe)) continue;
        pipes_[pipe] = Pipeline(soc_.queue_depth, pipe == Pipe::vector ? soc_.vector_issue_cycles : soc_.issue_cycles);
    }
    SC_METHOD(run);
    sensitive << alarm_;
}

Moment Core::end() const {
    Moment end = scalar_;
    Moment idle;
    for (const Pipeline& pipe : pipes_) end.join(pipe.when_idle(idle));
    return end;
}

sc_core::sc_time Core::time_until(Cycles cycle) const {
    return sc_core::sc_time::from_value(static_cast<Count>(cycle) - now_);
}

/// Whether the process has to yield, because the SystemC clock has not reached `cycle` yet.
bool Core::sleeps_until(Cycles cycle) {
    if (!is_ahead(cycle)) return false;
    alarm_.cancel();  // the last request counts, as with next_trigger()
    alarm_.notify(time_until(cycle));
    return true;
}

[[gnu::noinline]] Issued Core::issued_on(Pipe pipe) {
    return {place_.index, pipe, resumed_ != nullptr ? *resumed_ : *stream_.peek()};
}

// ---- Work on a pipe

/// A full queue holds up the scalar unit, and with it every other pipe.
Pipeline& Core::enqueue(Pipe pipe) {
    Pipeline& pipeline = pipes_[pipe];
    const Cycles cycles = pipeline.issue_cycles();
    scalar_.spend(cycles, Cause::scalar);
    scalar_busy_ += cycles;
    pipeline.wait_for_room(scalar_);
    pipeline.wait_for(scalar_);
    return pipeline;
}

void Core::start(Pipe pipe, const Cost& cost, Cycles issued) {
    const Cycles begins = pipes_[pipe].run(cost, issued);
    if (observer_ != nullptr) [[unlikely]]
        observer_->work(issued_on(pipe), begins, std::max(begins, pipes_[pipe].done_at()), cost.cause);
}

const Transfer& Core::transfer_at_offset(const KnownLoad& known) {
    Bytes& last_offset = known.last.access.start.offset;
    if ((load_offset_ - last_offset) % cost_period_ == 0) {
        last_offset = load_offset_;
        return known.last;
    }
    const Instruction& instruction = *stream_.peek();
    const auto* copy = std::get_if<Copy>(&instruction);
    return known.last = copy != nullptr ? transfer_of(*copy, soc_) : transfer_of(std::get<Nd2Nz>(instruction), soc_);
}

/// The process sleeps until the load starts, so that L2 and DRAM see the transfers of all cores in the order of time.
[[gnu::noinline, gnu::flatten]] bool Core::load(const KnownLoad& known) {
    if (!std::exchange(load_is_due_, true)) {
        enqueue(Pipe::mte2);
        load_offset_ = stream_.offsets()[known.global_use];
        chip_.memory.prefetch(in_gm(known.last.access.start.region, load_offset_));
    }
    const Cycles starts = pipes_[Pipe::mte2].free().cycle;
    if (sleeps_until(std::min(starts, run_due_stores()))) return false;
    load_is_due_ = false;
    start(Pipe::mte2, chip_.memory.load(transfer_at_offset(known), place_.index, starts));
    return true;
}

/// A store, or another copy on MTE3.
bool Core::issue(const Copy& op) {
    if (op.dst.space == Space::gm) return defer();
    if (!finish_stores()) return false;
    enqueue(Pipe::mte3);
    start(Pipe::mte3, block_->costs[block_->decoded[stream_.position()].index]);
    return true;
}

/// With the unit flag, an MMAD follows the fixpipe through L0C and cannot finish before it.
void Core::multiply(const Cost& cost, UnitFlag unit_flag) {
    Pipeline& cube = enqueue(Pipe::cube);
    if (unit_flag != UnitFlag::off && pipes_[Pipe::fixpipe].free().cycle > cube.free().cycle + cost.busy) {
        Moment trailing = pipes_[Pipe::fixpipe].free();
        trailing.spend(-cost.busy, Cause::fixpipe);
        hold(Pipe::cube, trailing);
    }
    if (unit_flag == UnitFlag::hand_over) {
        sums_appear_ = cube.free();
        sums_appear_.spend(cost.latency, Cause::cube);
    }
    start(Pipe::cube, cost);
}

/// With the unit flag, the fixpipe in turn follows the block's last MMAD. The profiler counts its wait as busy.
bool Core::issue(const Fixpipe& op) {
    Cost cost = cost_of(op, soc_);
    Pipeline& fixpipe = enqueue(Pipe::fixpipe);
    if (op.unit_flag != UnitFlag::off) {
        const Cycles idle_from = std::max(fixpipe.free().cycle, fixpipe.done_at());
        hold(Pipe::fixpipe, sums_appear_);
        fixpipe.count_as_busy(std::max(0.0, sums_appear_.cycle - idle_from));
        cost.busy = std::max(cost.busy, pipes_[Pipe::cube].done_at() - fixpipe.free().cycle);
    }
    chip_.memory.post_write(target_of(op), fixpipe.free().cycle);
    start(Pipe::fixpipe, cost);
    return true;
}

// ---- Stores

/// A store often starts after loads that follow it in the stream, so the process cannot sleep until then. The store
/// stays in its pipe's queue, with the flags behind it, and is timed once the clock has reached it.
[[gnu::noinline]] bool Core::defer(Signal* sent, const Signal* awaited) {
    if (std::ssize(pending_) == soc_.queue_depth) {
        const Cycles next = run_due_stores();
        if (std::ssize(pending_) == soc_.queue_depth) return !sleeps_until(next);
    }
    const Instruction& instruction = *stream_.peek();
    if (std::holds_alternative<Copy>(instruction)) {
        scalar_.spend(soc_.issue_cycles, Cause::scalar);
        scalar_busy_ += soc_.issue_cycles;
    }
    pipes_[Pipe::mte3].wait_for_room(scalar_, pending_.size());
    pending_.emplace_back(instruction, scalar_, sent, awaited);
    return true;
}

/// Returns when the next store starts, which is after the SystemC clock, or `never`.
[[gnu::noinline]] Cycles Core::run_pending() {
    Pipeline& pipe = pipes_[Pipe::mte3];
    auto next = pending_.begin();
    for (; next != pending_.end(); ++next) {
        auto& [instruction, issued, sent, awaited] = *next;
        resumed_ = &instruction;
        if (const auto* store = std::get_if<Copy>(&instruction)) {
            pipe.wait_for(issued);
            if (is_ahead(pipe.free().cycle)) break;
            start(Pipe::mte3, chip_.memory.store(transfer_of(*store, soc_), pipe.free().cycle), issued.cycle);
        } else if (sent != nullptr) {
            queue_flag(Pipe::mte3, issued);
            send(*sent, Pipe::mte3, issued, soc_.flag_latency, Cause::scalar);
        } else if (awaited) {
            hold(Pipe::mte3, issued, awaited->moment, awaited->serial);
            queue_flag(Pipe::mte3, issued);
        }
    }
    pending_.erase(pending_.begin(), next);
    resumed_ = nullptr;
    return pending_.empty() ? never : pipe.free().cycle;
}

/// For whatever needs the times of MTE3. Returns false if the process has to yield first.
bool Core::finish_stores() {
    const Cycles next = run_due_stores();
    return next == never || !sleeps_until(next);
}

// ---- The scalar unit

void Core::spend_scalar(Cycles cycles, Cause cause) {
    if (observer_ != nullptr) [[unlikely]]
        observer_->work(issued_on(Pipe::scalar), scalar_.cycle, scalar_.cycle + cycles, cause);
    scalar_.spend(cycles, cause);
    scalar_busy_ += cycles;
}

bool Core::issue(const ScalarLoad& op) {
    spend_scalar(scalar_cache_.hits(op.src) ? soc_.issue_cycles : chip_.memory.hit_latency(), Cause::scalar);
    return true;
}

/// A store to global memory first fetches its line.
bool Core::issue(const ScalarStore& op) {
    spend_scalar(scalar_cache_.hits(op.dst) ? soc_.issue_cycles : chip_.memory.hit_latency(), Cause::scalar);
    return true;
}

bool Core::issue(const ScalarFlush& op) {
    scalar_cache_.drop(op);
    spend_scalar(chip_.memory.hit_latency(), Cause::scalar);
    return true;
}

/// A start-up, or the mailbox.
bool Core::issue(const ScalarWork& work) {
    if (work.kind == ScalarWork::Kind::start_up) return start_up(work.instructions * start_up_share_);
    spend_scalar(soc_.cycles_in_us(soc_.mailbox_us), Cause::hand_off);
    return true;
}

/// A core that starts cold fetches its code and runs it, line by line, and then waits for its arguments. The process
/// sleeps before each fetch, so that cores queue in order.
bool Core::start_up(double instructions) {
    if (chip_.options.warm_code) {
        spend_scalar(instructions * soc_.scalar_cycles, Cause::launch);
        return true;
    }
    if (cold_instructions_run_ == 0) start_up_began_ = scalar_.cycle;
    const double at_a_time = std::max(CodePort::instructions_per_line(soc_), instructions / max_code_fetches);
    while (cold_instructions_run_ < instructions) {
        if (sleeps_until(scalar_.cycle)) return false;
        const double fetched = std::min(at_a_time, instructions - cold_instructions_run_);
        const Cycles arrives = chip_.code_port.fetch(fetched, scalar_.cycle);
        scalar_.spend(arrives - scalar_.cycle + fetched * soc_.scalar_cycles, Cause::launch);
        cold_instructions_run_ += at_a_time;
    }
    cold_instructions_run_ = 0;
    if (instructions > 0 && !std::exchange(has_arguments_, true))
        scalar_.spend(soc_.first_access_latency, Cause::launch);
    scalar_busy_ += scalar_.cycle - start_up_began_;
    if (observer_ != nullptr) observer_->work(issued_on(Pipe::scalar), start_up_began_, scalar_.cycle, Cause::launch);
    return true;
}

// ---- Flags and barriers

/// A SET fires when the pipe's earlier work is complete, and arrives `latency` later. It does not hold up later work.
void Core::send(Signal& signal, Pipe pipe, const Moment& issued, Cycles latency, Cause cause) {
    pipes_[pipe].when_idle(signal.moment).join(issued);
    signal.serial = ++chip_.signals_sent;
    if (observer_ != nullptr) [[unlikely]]
        observer_->set(issued_on(pipe), signal.moment.cycle, signal.serial);
    signal.moment.spend(latency, cause);
}

/// Keeps the pipe's later work from starting before `until`. The observer hears of it if the pipe runs dry meanwhile.
void Core::hold(Pipe pipe, const Moment& issued, const Moment& until, SignalId signal) {
    if (observer_ != nullptr) [[unlikely]] {
        const Cycles idle_from = std::max({issued.cycle, pipes_[pipe].free().cycle, pipes_[pipe].done_at()});
        if (until.cycle > idle_from) observer_->wait(issued_on(pipe), idle_from, until.cycle, signal);
    }
    if (pipe == Pipe::scalar)
        scalar_.join(until);
    else
        pipes_[pipe].wait_for(until);
}

/// A SET or a WAIT takes a place in its pipe's queue, like any instruction.
void Core::queue_flag(Pipe pipe, Moment& issued) {
    if (pipe == Pipe::scalar) return;
    pipes_[pipe].wait_for_room(issued);
    pipes_[pipe].wait_for(issued);
    pipes_[pipe].leave_queue(issued.cycle);
}

bool Core::set_flag(const Decoded& flag) {
    std::unique_ptr<Signal>& signal = flags_[flag.index];
    if (!signal) signal = std::make_unique<Signal>();
    if (flag.pipe == Pipe::mte3 && !pending_.empty()) {
        if (!defer(signal.get())) return false;
        signal->serial = unsent_signal;
        return true;
    }
    queue_flag(flag.pipe, scalar_);
    send(*signal, flag.pipe, scalar_, soc_.flag_latency, Cause::scalar);
    return true;
}

bool Core::wait_flag(const Decoded& flag) {
    Signal* signal = flags_[flag.index].get();
    // A SET comes before its WAIT in the stream, so nothing will wake a core that finds none.
    if (signal == nullptr || signal->serial == no_signal) return false;
    if (signal->serial == unsent_signal) {
        const Cycles next = run_due_stores();
        if (signal->serial == unsent_signal) return !sleeps_until(next);
    }
    if (flag.to == Pipe::mte3 && !pending_.empty()) {
        if (!defer(nullptr, signal)) return false;
    } else {
        hold(flag.to, scalar_, signal->moment, signal->serial);
        queue_flag(flag.to, scalar_);
    }
    signal->serial = no_signal;
    return true;
}

/// A SET and its WAIT in one step, unless an observer or an earlier SET needs the flag's signal. Returns whether it
/// did.
bool Core::synchronise(const Decoded& flag) {
    const Signal* signal = flags_[flag.index].get();
    if (observer_ != nullptr || (signal != nullptr && signal->serial != no_signal)) return false;
    queue_flag(flag.pipe, scalar_);
    // Mostly the pipe that waits is busy for longer, and then the signal's breakdown is not needed.
    const Cycles sent = std::max(pipes_[flag.pipe].idle_at(), scalar_.cycle);
    if (flag.to == Pipe::scalar || sent + soc_.flag_latency > pipes_[flag.to].free().cycle) {
        Moment arrives = scalar_;  // a copy is quicker than zeros
        pipes_[flag.pipe].when_idle(arrives).join(scalar_);
        arrives.spend(soc_.flag_latency, Cause::scalar);
        hold(flag.to, arrives);
    }
    queue_flag(flag.to, scalar_);
    return true;
}

bool Core::drain(Pipe pipe) {
    if (pipe == Pipe::mte3 && !finish_stores()) return false;
    pipes_[pipe].drain();
    return true;
}

/// Of all pipes.
bool Core::issue(const Barrier& /*barrier*/) {
    if (!finish_stores()) return false;
    hold(Pipe::scalar, end());
    return true;
}

bool Core::issue(const CrossSet& flag) {
    if (flag.pipe == Pipe::mte3 && !finish_stores()) return false;
    Signal signal;
    send(signal, flag.pipe, scalar_, soc_.cross_flag_latency, Cause::hand_off);
    if (flag.scope == Scope::chip) {
        if (chip_.flags.barriers.arrive(place_.group_index, place_.member, flag.id, signal))
            chip_.flags.opened.notify(sc_core::SC_ZERO_TIME);
    } else {
        place_.group.counters.set(place_.member, flag.id, signal, flag.scope);
        place_.group.changed.notify(sc_core::SC_ZERO_TIME);
    }
    return true;
}

bool Core::issue(const CrossWait& flag) {
    const bool whole_chip = flag.scope == Scope::chip;
    const std::optional<Signal> signal = whole_chip
                                             ? chip_.flags.barriers.pass(place_.group_index, place_.member, flag.id)
                                             : place_.group.counters.take(place_.member, flag.id, flag.scope);
    if (!signal) {
        const sc_core::sc_event& news = whole_chip ? chip_.flags.opened : place_.group.changed;
        const Cycles next = run_due_stores();
        if (next == never) next_trigger(news);
        if (next != never) next_trigger(time_until(next), news);
        return false;
    }
    hold(Pipe::scalar, scalar_, signal->moment, signal->serial);
    return true;
}

// ---- The stream

template <class Op>
bool Core::issue(const Op& /*op*/) {
    throw std::logic_error("an instruction has no cost");
}

[[gnu::noinline]] bool Core::read_and_issue() {
    return std::visit([this](const auto& op) __attribute__((flatten)) { return issue(op); }, *stream_.peek());
}

/// Returns false if the process has to yield before it gets there.
[[gnu::flatten]] bool Core::issue_up_to(const Decoded* end) {
    using Kind = Decoded::Kind;
    const Cost* const costs = block_->costs.data();
    const Decoded* const first = block_->decoded.data() + stream_.position();
    for (const Decoded* next = first; next != end; ++next, stream_.advance()) {
        const auto stop = [&] {
            if (next != first) repeat_request();
            return false;
        };
        switch (const Decoded decoded = *next; decoded.kind) {
            case Kind::work:
                enqueue(decoded.pipe);
                start(decoded.pipe, costs[decoded.index]);
                break;
            case Kind::mmad: multiply(costs[decoded.index], decoded.unit_flag); break;
            case Kind::scalar: spend_scalar(costs[decoded.index].busy, Cause::scalar); break;
            case Kind::loop:
                spend_scalar(costs[decoded.index].busy * loop_share_ * soc_.scalar_cycles, Cause::scalar);
                break;
            case Kind::barrier:
                if (!drain(decoded.pipe)) return stop();
                break;
            case Kind::sync:
                if (next + 1 != end && synchronise(decoded)) {
                    ++next;
                    stream_.advance();
                    break;
                }
                [[fallthrough]];
            case Kind::set:
                if (!set_flag(decoded)) return stop();
                break;
            case Kind::wait:
                if (!wait_flag(decoded)) return stop();
                break;
            case Kind::load:
                if (!load(block_->loads[decoded.index])) return false;
                break;
            case Kind::other:
                if (!read_and_issue()) return false;
                break;
            default: __builtin_unreachable();
        }
    }
    return true;
}

/// SystemC wakes the cores that are due in one cycle in an order that depends on every request in its heap, even a
/// cancelled one. The golden times have a flag or a barrier of MTE3 that stops a running core ask twice.
[[gnu::noinline]] void Core::repeat_request() {
    const Decoded& stopped = block_->decoded[stream_.position()];
    if (stopped.kind == Decoded::Kind::set) set_flag(stopped);
    if (stopped.kind == Decoded::Kind::wait) wait_flag(stopped);
    if (stopped.kind == Decoded::Kind::barrier) drain(stopped.pipe);
}

/// Returns false at the end of the stream.
bool Core::open_block() {
    if (stream_.peek() == nullptr) return false;
    block_ = &std::any_cast<const BlockCosts&>(stream_.block().analysis);
    block_->add_traffic_to(chip_.traffic);
    return true;
}

void Core::run() {
    if (chip_.failure) return;
    now_ = static_cast<Count>(sc_core::sc_time_stamp().value());
    try {
        while (block_ != nullptr || open_block()) {
            const std::size_t first = stream_.position();
            const std::size_t size = block_->decoded.size();
            const std::size_t until_break = instructions_between_breaks - chip_.issued_since_break;
            const bool goes_on = issue_up_to(block_->decoded.data() + std::min(size, first + until_break));
            chip_.issued_since_break += stream_.position() - first;
            if (!goes_on) return;
            if (stream_.position() == size) block_ = nullptr;
            if (chip_.issued_since_break == instructions_between_breaks) {
                chip_.issued_since_break = 0;
                if (!std::exchange(chip_.wants_break, true)) sc_core::sc_pause();
                alarm_.notify(sc_core::SC_ZERO_TIME);
                return;
            }
        }
        finish_stores();
    } catch (...) {  // SystemC would turn it into a report of its own
        chip_.failure = std::current_exception();
    }
}

}  // namespace cubesim
