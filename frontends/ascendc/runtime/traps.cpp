#include "frontends/ascendc/runtime/traps.hpp"

#include <ucontext.h>

#include <algorithm>

#include "base/host/byte_buffer.hpp"
#include "frontends/ascendc/runtime/call_sites.hpp"
#include "frontends/ascendc/runtime/running_launch.hpp"

// These signals come from an instruction of the kernel, and never from within the allocator, so the handler may do what
// any function may.
namespace cubesim::ascendc {
namespace {

struct TrapState {
    ByteBuffer stack{1 * mib};
    std::array<struct sigaction, KernelTraps::signals.size()> programs_actions{};
};

#ifdef __x86_64__

const std::uint8_t* trapped_instruction(const ucontext_t& context) {
    return reinterpret_cast<const std::uint8_t*>(device::pointer_to(context.uc_mcontext.gregs[REG_RIP]));
}

/// Steps over a DIV or IDIV, and leaves a quotient and a remainder of 0.
void skip_division(ucontext_t& context) {
    const std::uint8_t* const start = trapped_instruction(context);
    const std::uint8_t* opcode = start;
    while (*opcode != 0xF6 && *opcode != 0xF7) ++opcode;  // the prefixes
    const int mode = opcode[1] >> 6;
    const bool has_index = mode != 3 && (opcode[1] & 7) == 4;
    const bool has_no_base = mode == 0 && (opcode[has_index ? 2 : 1] & 7) == 5;
    const int displacement = mode == 1 ? 1 : mode == 2 || has_no_base ? 4 : 0;
    greg_t* registers = context.uc_mcontext.gregs;
    registers[REG_RIP] += opcode - start + (has_index ? 3 : 2) + displacement;
    registers[REG_RAX] = 0;
    if (*opcode == 0xF7) registers[REG_RDX] = 0;
}

#else

const std::uint8_t* trapped_instruction(const ucontext_t& context) {
    return reinterpret_cast<const std::uint8_t*>(device::pointer_to(context.uc_mcontext.pc));
}

/// Arm's divisions do not trap.
void skip_division(ucontext_t& /*context*/) { throw ProgramError("the kernel has trapped in arithmetic"); }

#endif

void handle_trap(Core& core, int signal, const void* address, ucontext_t& context, Count line) {
    if (signal == SIGFPE) {
        warn_at(line, "an integer is divided by zero; a device goes on with some value, and so does this run, with 0");
        return skip_division(context);
    }
    if (signal == SIGILL) throw ProgramError("the kernel has trapped, as it may where its behaviour is undefined");
    if (core.fiber().is_in_guard(address))
        throw ProgramError("the kernel has overflowed its stack of {} KiB", Fiber::stack_bytes / kib);
    const device::Pointer number = device::number_of(address);
    if (core.launch.memory.expose(number)) return;
    if (number >= static_cast<device::Pointer>(core.soc().l1_bytes))
        throw ProgramError("the kernel has followed a pointer to {:#x}, where there is no memory", number);
    throw ProgramError(
        "the kernel has followed a pointer to {:#x}, which is null or points into a core's buffer; such pointers are "
        "not modelled: use GetValue and SetValue",
        number);
}

void on_trap(int signal, siginfo_t* details, void* machine) {
    Core* core = Core::running();
    if (core == nullptr || details->si_code <= 0) {
        // It is another thread's or was sent, so it goes to the program's own action. A fault repeats by itself.
        const auto index = std::ranges::find(KernelTraps::signals, signal) - KernelTraps::signals.begin();
        sigaction(signal, &device::immortal<TrapState>().programs_actions[index], nullptr);
        if (details->si_code <= 0) raise(signal);
        return;
    }
    auto& context = *static_cast<ucontext_t*>(machine);
    const Count line = line_of(trapped_instruction(context) + 1);
    try {
        handle_trap(*core, signal, details->si_addr, context, line);
    } catch (const std::exception& error) {
        stop(error, line, core->name());
    }
}

}  // namespace

KernelTraps::KernelTraps() {
    auto& state = device::immortal<TrapState>();
    const stack_t own{.ss_sp = state.stack.data(), .ss_size = static_cast<std::size_t>(state.stack.size())};
    sigaltstack(&own, &programs_stack_);
    struct sigaction action{};
    action.sa_sigaction = on_trap;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    for (std::size_t index = 0; index < signals.size(); ++index)
        sigaction(signals[index], &action, &state.programs_actions[index]);
}

KernelTraps::~KernelTraps() {
    for (std::size_t index = 0; index < signals.size(); ++index)
        sigaction(signals[index], &device::immortal<TrapState>().programs_actions[index], nullptr);
    sigaltstack(&programs_stack_, nullptr);
}

}  // namespace cubesim::ascendc
