// One core as a SystemC process. Its scalar unit issues the stream in order to the pipes, whose times it works out as
// it goes. It runs ahead of the SystemC clock, and yields only where other cores matter: loads, stores, cold code and
// cross-core waits.
#pragma once

#include <array>
#include <exception>
#include <limits>
#include <memory>
#include <optional>
#include <systemc>
#include <vector>

#include "model/isa/checked_program.hpp"
#include "sim/cold_code.hpp"
#include "sim/memory_system.hpp"
#include "sim/pipeline.hpp"
#include "sim/scalar_cache.hpp"
#include "sim/signals.hpp"
#include "traces/observer.hpp"

namespace cubesim {

/// What the cores of a launch share.
struct Chip {
    const Soc& soc;
    const TimingOptions& options;
    Traffic& traffic;
    MemorySystem& memory;
    CodePort code_port;
    ChipFlags flags;
    Observer* observer = nullptr;
    Count signals_sent = 0;
    std::size_t issued_since_break = 0;
    bool wants_break = false;  ///< a core has paused the kernel, and goes on when it is started again
    std::exception_ptr failure = nullptr;
};

class Core : public sc_core::sc_module {
public:
    struct Place {
        std::size_t index;
        Count group_index;
        std::size_t member;
        GroupFlags& group;
        Moment start;
    };

    using SC_CURRENT_USER_MODULE = Core;  ///< for SystemC 2.3, whose macro for this is deprecated in 3.0
    Core(const sc_core::sc_module_name& name, Chip& chip, const Place& place, CheckedStream stream);

    /// Once the simulation has stopped, it stands where the core is stuck, or at its end.
    CheckedStream& stream() { return stream_; }
    Moment end() const;
    Cycles lifetime() const { return end().cycle - place_.start.cycle; }
    Cycles busy_cycles(Pipe pipe) const { return pipe == Pipe::scalar ? scalar_busy_ : pipes_[pipe].busy_cycles(); }

private:
    static constexpr Cycles never = std::numeric_limits<Cycles>::infinity();

    /// A store, or a flag behind one, that has been issued and whose time has not come yet.
    struct Pending {
        Pending(const Instruction& instruction, const Moment& issued, Signal* sent, const Signal* awaited)
            : instruction(instruction), issued(issued), sent(sent) {
            if (awaited != nullptr) this->awaited = *awaited;
        }

        Instruction instruction;
        Moment issued;
        Signal* sent;                   ///< by a SET
        std::optional<Signal> awaited;  ///< by a WAIT
    };

    void run();
    bool open_block();
    bool issue_up_to(const Decoded* end);
    void repeat_request();

    // Each returns false if the process has to yield; it is then called again with the same instruction.
    bool load(const KnownLoad& known);
    bool set_flag(const Decoded& flag);
    bool wait_flag(const Decoded& flag);
    bool drain(Pipe pipe);
    bool read_and_issue();
    template <class Op>
    bool issue(const Op& op);
    bool issue(const Copy& op);
    bool issue(const Fixpipe& op);
    bool issue(const ScalarLoad& op);
    bool issue(const ScalarStore& op);
    bool issue(const ScalarFlush& op);
    bool issue(const ScalarWork& work);
    bool issue(const Barrier& barrier);
    bool issue(const CrossSet& flag);
    bool issue(const CrossWait& flag);

    bool synchronise(const Decoded& flag);
    void multiply(const Cost& cost, UnitFlag unit_flag);
    Pipeline& enqueue(Pipe pipe);
    void start(Pipe pipe, const Cost& cost) { start(pipe, cost, scalar_.cycle); }
    void start(Pipe pipe, const Cost& cost, Cycles issued);
    const Transfer& transfer_at_offset(const KnownLoad& known);
    bool defer(Signal* sent = nullptr, const Signal* awaited = nullptr);
    Cycles run_due_stores() { return pending_.empty() ? never : run_pending(); }
    Cycles run_pending();
    bool finish_stores();
    bool start_up(double instructions);
    bool is_ahead(Cycles cycle) const { return static_cast<Count>(cycle) > now_; }
    sc_core::sc_time time_until(Cycles cycle) const;
    bool sleeps_until(Cycles cycle);
    void queue_flag(Pipe pipe, Moment& issued);
    void spend_scalar(Cycles cycles, Cause cause);
    void send(Signal& signal, Pipe pipe, const Moment& issued, Cycles latency, Cause cause);
    void hold(Pipe pipe, const Moment& until) { hold(pipe, scalar_, until, no_signal); }
    void hold(Pipe pipe, const Moment& issued, const Moment& until, SignalId signal);
    Issued issued_on(Pipe pipe);

    Chip& chip_;
    const Soc& soc_;
    Observer* const observer_ = chip_.observer;
    const Bytes cost_period_ = cost_period(soc_);
    /// A kernel that was compiled for its shape has less scalar code, above all at its start.
    const double loop_share_ = chip_.options.static_graph ? soc_.static_scalar_share : 1;
    const double start_up_share_ = chip_.options.static_graph ? soc_.static_start_share : 1;
    Place place_;
    CheckedStream stream_;
    const BlockCosts* block_ = nullptr;     ///< of the block that is being issued; null between two
    const Instruction* resumed_ = nullptr;  ///< the pending one that is being timed, if any
    Moment scalar_;                         ///< when the next instruction can be issued
    Cycles scalar_busy_ = 0;
    sc_core::sc_event alarm_;
    Count now_ = 0;  ///< the SystemC clock
    PerPipe<Pipeline> pipes_;
    std::array<std::unique_ptr<Signal>, flags_per_core>
        flags_;                     ///< made on first use; no_signal while the flag is clear
    Moment sums_appear_;            ///< with the unit flag: the first finished sums of a block
    std::vector<Pending> pending_;  ///< on MTE3, oldest first
    ScalarCache scalar_cache_{soc_.scalar_cache_bytes};
    bool load_is_due_ = false;
    Bytes load_offset_ = 0;  ///< of the one that is due
    bool has_arguments_ = false;
    double cold_instructions_run_ = 0;  ///< of the start-up that is under way
    Cycles start_up_began_ = 0;
};

}  // namespace cubesim
