#include "sim/core.hpp"

namespace cubesim {

Core::Core(const sc_core::sc_module_name& name, Chip& chip, const Place& place, Stream stream)
    : sc_module(name), chip_(chip), soc_(chip.soc), place_(place), stream_(std::move(stream)), scalar_(place.start) {
    pipes_.fill(Pipeline(soc_.queue_depth));
    SC_METHOD(run);
}

Moment Core::end() const {
    Moment end = scalar_;
    for (const Pipeline& pipe : pipes_) end.join(pipe.done());
    return end;
}

// ---- Work on a pipe

/// A full queue holds up the scalar unit, and with it every other pipe.
Pipeline& Core::enqueue(Pipe pipe) {
    Pipeline& pipeline = pipes_[pipe];
    const Cycles cycles = pipe == Pipe::vector ? soc_.vector_issue_cycles : soc_.issue_cycles;
    scalar_.spend(cycles, Cause::scalar);
    scalar_busy_ += cycles;
    scalar_.join(pipeline.has_room());
    pipeline.wait_for(scalar_);
    return pipeline;
}

void Core::start(Pipe pipe, const Cost& cost) {
    const Cycles begins = pipes_[pipe].run(cost);
    if (chip_.observer != nullptr)
        chip_.observer->work(issued_on(pipe), begins, std::max(begins, pipes_[pipe].done().cycle), cost.cause);
}

template <class Op>
bool Core::issue(const Op& op) {
    Traffic& traffic = chip_.traffic;
    if constexpr (std::is_same_v<Op, Load2d>)
        (op.dst.space == Space::l0a ? traffic.l0a_written : traffic.l0b_written) += loaded_bytes(op);
    if constexpr (std::is_same_v<Op, Load3d>) traffic.l0a_written += op.rows * op.columns;
    if constexpr (std::is_same_v<Op, L0cToUb>) traffic.l0c_read += sums_bytes(op.rows, op.strips * fractal_rows);
    enqueue(pipe_of(op));
    start(pipe_of(op), cost_of(op, soc_));
    return true;
}

/// The process sleeps until the load starts, so that L2 and DRAM see the loads of all cores in the order of time.
bool Core::load(const Access& source, Space target, bool bypass_l2, Cost cost) {
    if (!std::exchange(load_is_due_, false)) {
        const auto due = sc_core::sc_time::from_value(static_cast<std::uint64_t>(enqueue(Pipe::mte2).free().cycle));
        load_is_due_ = due > sc_core::sc_time_stamp();
        if (load_is_due_) {
            next_trigger(due - sc_core::sc_time_stamp());
            return false;
        }
    }
    const Cycles now = pipes_[Pipe::mte2].free().cycle;
    const auto [last_byte, from_dram] = chip_.memory.read(source, bypass_l2, now);
    cost.busy = std::max(cost.busy, last_byte - now);
    if (from_dram) cost = {Cause::dram, cost.busy, cost.latency + soc_.dram_latency};
    (target == Space::l1 ? chip_.traffic.l1_written : chip_.traffic.ub_written) += source.total();
    start(Pipe::mte2, cost);
    return true;
}

bool Core::issue(const Nd2Nz& op) { return load(source_of(op), Space::l1, op.bypass_l2, cost_of(op, soc_)); }

bool Core::issue(const Copy& op) {
    if (op.src.space == Space::gm) return load(source_of(op), op.dst.space, op.bypass_l2, cost_of(op, soc_));
    const Cycles starts = enqueue(pipe_of(op)).free().cycle;
    if (op.dst.space == Space::gm) chip_.memory.write(target_of(op), starts);
    if (op.dst.space == Space::l1) chip_.traffic.l1_written += source_of(op).total();
    start(pipe_of(op), cost_of(op, soc_));
    return true;
}

/// With the unit flag, an MMAD follows the fixpipe through L0C and cannot finish before it.
bool Core::issue(const Mmad& op) {
    const Cost cost = cost_of(op, soc_);
    Pipeline& cube = enqueue(Pipe::cube);
    if (op.unit_flag != UnitFlag::off && pipes_[Pipe::fixpipe].free().cycle > cube.free().cycle + cost.busy) {
        Moment trailing = pipes_[Pipe::fixpipe].free();
        trailing.spend(-cost.busy, Cause::fixpipe);
        hold(Pipe::cube, trailing);
    }
    if (op.unit_flag == UnitFlag::hand_over) {
        sums_appear_ = cube.free();
        sums_appear_.spend(cost.latency, Cause::cube);
    }
    start(Pipe::cube, cost);
    return true;
}

/// With the unit flag, the fixpipe in turn follows the block's last MMAD.
bool Core::issue(const Fixpipe& op) {
    Cost cost = cost_of(op, soc_);
    Pipeline& fixpipe = enqueue(Pipe::fixpipe);
    if (op.unit_flag) {
        hold(Pipe::fixpipe, sums_appear_);
        cost.busy = std::max(cost.busy, pipes_[Pipe::cube].done().cycle - fixpipe.free().cycle);
    }
    chip_.memory.write(target_of(op), fixpipe.free().cycle);
    chip_.traffic.l0c_read += op.m * op.n * sum_bytes;
    start(Pipe::fixpipe, cost);
    return true;
}

// ---- The scalar unit

void Core::spend_scalar(Cycles cycles, Cause cause) {
    if (chip_.observer != nullptr)
        chip_.observer->work(issued_on(Pipe::scalar), scalar_.cycle, scalar_.cycle + cycles, cause);
    scalar_.spend(cycles, cause);
    scalar_busy_ += cycles;
}

bool Core::issue(const ScalarLoad& op) {
    spend_scalar(op.src.space == Space::gm ? soc_.load_latency : soc_.vector_latency, Cause::scalar);
    return true;
}

bool Core::issue(const ScalarStore& /*op*/) {
    spend_scalar(soc_.issue_cycles, Cause::scalar);
    return true;
}

bool Core::issue(const ScalarOp& /*op*/) {
    spend_scalar(soc_.issue_cycles, Cause::scalar);
    return true;
}

bool Core::issue(const ScalarWork& work) {
    const double setup_us = chip_.options.static_graph ? soc_.static_setup_us : soc_.setup_us;
    switch (work.kind) {
        case ScalarWork::Kind::start_up: spend_scalar(setup_us * soc_.clock_mhz, Cause::launch); break;
        case ScalarWork::Kind::loop: spend_scalar(soc_.block_setup_cycles, Cause::scalar); break;
        case ScalarWork::Kind::mailbox: spend_scalar(soc_.mailbox_us * soc_.clock_mhz, Cause::hand_off); break;
    }
    return true;
}

// ---- Flags and barriers

/// A SET fires when the pipe's earlier work is complete. It does not hold up later work.
Signal Core::send(Pipe pipe) {
    Signal signal{pipes_[pipe].done(), ++chip_.signals_sent};
    signal.moment.join(pipes_[pipe].free());
    signal.moment.join(scalar_);
    if (chip_.observer != nullptr) chip_.observer->set(issued_on(pipe), signal.moment.cycle, signal.serial);
    return signal;
}

/// Keeps the pipe's later work from starting before `until`. The observer hears of it if the pipe runs dry meanwhile.
void Core::hold(Pipe pipe, const Moment& until, SignalId signal) {
    if (chip_.observer != nullptr) {
        const Cycles idle_from = std::max({scalar_.cycle, pipes_[pipe].free().cycle, pipes_[pipe].done().cycle});
        if (until.cycle > idle_from) chip_.observer->wait(issued_on(pipe), idle_from, until.cycle, signal);
    }
    if (pipe == Pipe::scalar)
        scalar_.join(until);
    else
        pipes_[pipe].wait_for(until);
}

bool Core::issue(const SetFlag& flag) {
    flags_.of(flag) = send(flag.from);
    return true;
}

bool Core::issue(const WaitFlag& flag) {
    std::optional<Signal>& signal = flags_.of(flag);
    if (!signal) return false;  // a SET comes before its WAIT in the stream, so nothing will wake this core
    hold(flag.to, signal->moment, signal->serial);
    signal.reset();
    return true;
}

bool Core::issue(const Barrier& barrier) {
    hold(pipe_of(barrier), barrier.pipe ? pipes_[*barrier.pipe].done() : end());
    return true;
}

bool Core::issue(const CrossSet& flag) {
    if (flag.scope == Scope::chip) {
        chip_.barrier.arrive(barriers_reached_++, send(flag.pipe));
    } else {
        place_.group.counters.set(place_.member, flag.id, send(flag.pipe));
        place_.group.changed.notify(sc_core::SC_ZERO_TIME);
    }
    return true;
}

bool Core::issue(const CrossWait& flag) {
    const bool whole_chip = flag.scope == Scope::chip;
    const std::optional<Signal> signal =
        whole_chip ? chip_.barrier.pass(barriers_passed_) : place_.group.counters.take(place_.member, flag.id);
    if (!signal) {
        next_trigger(whole_chip ? chip_.barrier.opened : place_.group.changed);
        return false;
    }
    if (whole_chip) ++barriers_passed_;
    hold(Pipe::scalar, signal->moment, signal->serial);
    return true;
}

void Core::run() {
    try {
        while (const Instruction* instruction = stream_.peek()) {
            if (!std::visit([this](const auto& op) { return issue(op); }, *instruction)) return;
            stream_.advance();
        }
    } catch (...) {  // SystemC would turn it into a report of its own
        chip_.failure = std::current_exception();
    }
}

}  // namespace cubesim
