// One core of a running launch, as the API's calls see it. Each instruction is validated and recorded at once, and
// executed before the kernel can see its effect, so a kernel may branch on what it reads.
#pragma once

#include <array>
#include <deque>
#include <optional>
#include <string>

#include "frontends/ascendc/include/ascendc/calls.h"
#include "frontends/ascendc/runtime/fiber.hpp"
#include "frontends/ascendc/runtime/messages.hpp"
#include "frontends/ascendc/runtime/pipe_state.hpp"
#include "frontends/ascendc/runtime/vector_state.hpp"
#include "model/check/auto_sync.hpp"
#include "model/isa/checked_program.hpp"
#include "model/run/deferring_core.hpp"

namespace cubesim::ascendc {

class RunningLaunch;

/// These throw ProgramError for a value that stands for none.
Space space_of(AscendC::Hardware memory);
Pipe pipe_for(pipe_t pipe);
std::pair<Pipe, Pipe> pipes_of(AscendC::HardEvent event);

constexpr DType dtype_of(calls::Type type) { return static_cast<DType>(type); }
constexpr DType dtype_of(const calls::Operand& operand) { return dtype_of(operand.type); }

class Core {
public:
    Core(RunningLaunch& launch, Count group, std::size_t member);

    /// The one whose kernel this thread is running, or null.
    static Core* running();
    /// Begins a call of the API. `side` is the g_coreType of its code.
    static Core& enter(std::int32_t side, const void* return_address);

    const Soc& soc() const;
    std::string name() const;

    /// Whether this kind of core has the operand's memory. A call that names one that it lacks does nothing.
    bool has(const calls::Operand& operand) const;
    /// Also notes the operand's buffer, which this call's instructions should stay within.
    Address address_of(const calls::Operand& operand);

    /// Does nothing if the core lacks the instruction's pipe. Throws ProgramError.
    void emit(Instruction instruction);
    /// Between a pipe and itself, the pair is a barrier.
    void set_flag(const Flag& flag);
    void wait_flag(const Flag& flag);
    void barrier(Pipe drained);

    /// What the last instruction has left there.
    const std::byte* bytes_at(const Address& address);
    DeferringCore& units() { return units_; }

    /// Once for this call's line.
    void warn(std::string_view message) const { warn_at(line, message); }

    /// Runs the kernel until it ends or lets other cores go on.
    void resume();
    Fiber& fiber() { return fiber_; }

    RunningLaunch& launch;
    const Count group;
    const std::size_t member;
    const std::size_t index;  ///< among the launch's cores
    const CoreKind kind;
    Count line = 0;  ///< of the current call

    // What the API keeps from call to call.
    PipeState pipe{*this};
    VectorState vector;
    std::optional<DType> atomic_add;
    std::array<std::optional<AscendC::Load3DWindow>, 2> feature_maps;   ///< the left one and the right one
    std::array<std::vector<Scope>, cross_flag_count> barriers_entered;  ///< and not yet awaited
    std::optional<Instruction> blocked_at;
    Count scalar_reads = 0;  ///< of global memory

private:
    struct OperandBuffer {
        Address start;
        Bytes end;
    };

    void check_bounds(const Access& access) const;
    void check_stores_are_flagged(const Instruction& instruction);

    DeferringCore units_;
    CheckedStream rules_;
    std::optional<AutoSync> auto_sync_;
    std::vector<OperandBuffer> operands_;  ///< of the current call
    Count calls_ = 0;
    Fiber fiber_;
};

/// Defines what a call does, in a body that has `core` and `call` and returns a number.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define CUBESIM_HANDLE(Call)                                         \
    static std::uint64_t handle(Core& core, const Call& call);       \
    template <>                                                      \
    std::uint64_t perform(std::int32_t side, const Call& call) {     \
        Core& core = Core::enter(side, __builtin_return_address(0)); \
        try {                                                        \
            return handle(core, call);                               \
        } catch (const std::exception& error) {                      \
            stop(error, core.line, core.name());                     \
        }                                                            \
    }                                                                \
    static std::uint64_t handle([[maybe_unused]] Core& core, [[maybe_unused]] const Call& call)
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace cubesim::ascendc
