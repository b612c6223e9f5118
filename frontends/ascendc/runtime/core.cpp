#include "frontends/ascendc/runtime/core.hpp"

#include <fmt/format.h>

#include "base/host/poison.hpp"
#include "device/runtime_lock.hpp"
#include "frontends/ascendc/runtime/call_sites.hpp"
#include "frontends/ascendc/runtime/running_launch.hpp"
#include "model/isa/exactness.hpp"

namespace cubesim::ascendc {
namespace {

static_assert(dtype_of(calls::Type::float32) == DType::float32 && dtype_of(calls::Type::uint32) == DType::uint32);

/// It ends an endless loop of calls that issue nothing.
constexpr Count max_core_calls = 32'000'000;

thread_local Core* running_core = nullptr;

}  // namespace

Space space_of(AscendC::Hardware memory) {
    using enum Space;
    constexpr std::array spaces{gm, ub, l1, l0a, l0b, l0c, bias_table, fixpipe_buffer};
    if (memory >= AscendC::Hardware::MAX)
        throw ProgramError("a LocalTensor has no memory: take it from a queue, or from a TBuf after InitBuffer");
    return spaces[static_cast<std::size_t>(memory)];
}

Pipe pipe_for(pipe_t pipe) {
    switch (pipe) {
        case PIPE_S: return Pipe::scalar;
        case PIPE_V: return Pipe::vector;
        case PIPE_M: return Pipe::cube;
        case PIPE_MTE1: return Pipe::mte1;
        case PIPE_MTE2: return Pipe::mte2;
        case PIPE_MTE3: return Pipe::mte3;
        case PIPE_FIX: return Pipe::fixpipe;
        default: throw ProgramError("a flag needs one pipe, and not PIPE_ALL");
    }
}

std::pair<Pipe, Pipe> pipes_of(AscendC::HardEvent event) {
    const auto digits = static_cast<int>(event);
    return {pipe_for(static_cast<pipe_t>(digits >> 4)), pipe_for(static_cast<pipe_t>(digits & 15))};
}

Core::Core(RunningLaunch& launch, Count group, std::size_t member)
    : launch(launch),
      group(group),
      member(member),
      index(group * launch.shape().members.size() + member),
      kind(launch.shape().members[member]),
      units_(launch.chip, launch.inputs, kind),
      rules_(launch.checked.open(launch.shape(), group, member)),
      fiber_([this] { this->launch.kernel.run(kind); }) {
    if (kind != CoreKind::vector) return;
    if (launch.kernel.auto_sync) auto_sync_.emplace();
    // A kernel that reads what it never wrote then does the same in every run.
    poison({units_.state().at(Space::ub, 0), static_cast<std::size_t>(soc().ub_bytes)}, 0);
}

Core* Core::running() { return running_core; }

void Core::resume() {
    running_core = this;
    fiber_.resume();
    running_core = nullptr;
}

Core& Core::enter(std::int32_t side, const void* return_address) {
    if (running_core == nullptr) {
        const device::RuntimeLock lock("Ascend C");
        const Count line = line_of(return_address);
        set_current_launch("", 0);
        stop(ProgramError("the host has called a kernel's code: launch it with <<<groups, nullptr, stream>>>"), line);
    }
    Core& core = *running_core;
    core.line = line_of(return_address);
    core.operands_.clear();
    if ((side == AscendC::AIC) != (core.kind == CoreKind::cube)) {
        stop(ProgramError("this code was compiled for the other kind of core: define a kernel, and all that it calls, "
                          "in the file that launches it"),
             core.line, core.name());
    }
    if (++core.calls_ > max_core_calls) {
        stop(ProgramError("this core has made {} calls, which is the limit: is a loop endless?", max_core_calls),
             core.line, core.name());
    }
    return core;
}

const Soc& Core::soc() const { return launch.chip.soc; }
std::string Core::name() const { return rules_.core_name(); }

bool Core::has(const calls::Operand& operand) const {
    // A tensor that only the other kind of core has set up may well be passed along, and is not used.
    if (operand.memory >= AscendC::Hardware::MAX) return true;
    return operand.memory == AscendC::Hardware::GM || has_buffer(kind, space_of(operand.memory));
}

Address Core::address_of(const calls::Operand& operand) {
    const Space space = space_of(operand.memory);
    if (space == Space::gm) return launch.memory.locate(operand.address, operand.bound, dtype_of(operand), line);
    if (operand.buffer != calls::no_buffer && pipe.is_free(operand.buffer))
        warn("a tensor is used after FreeTensor, when its queue may hand the buffer out again");
    const Address start{space, static_cast<Bytes>(operand.address)};
    operands_.push_back({start, round_up(static_cast<Bytes>(operand.bound), data_block_bytes)});
    return start;
}

/// An access belongs to the operand that starts nearest before it.
void Core::check_bounds(const Access& access) const {
    const OperandBuffer* owner = nullptr;
    for (const OperandBuffer& operand : operands_) {
        if (operand.start.space != access.start.space || operand.start.offset > access.start.offset) continue;
        if (owner == nullptr ||
            std::pair(operand.start.offset, operand.end) > std::pair(owner->start.offset, owner->end))
            owner = &operand;
    }
    if (owner == nullptr || access.end() <= owner->end) return;
    complain_at(line, fmt::format("{} reaches {} bytes past the end of its buffer, at {}:{}", access.field,
                                  access.end() - owner->end, name_of(access.start.space), owner->end));
}

/// Without the compiler's flags, the source needs its own wherever the compiler would have put one after a store.
void Core::check_stores_are_flagged(const Instruction& instruction) {
    if (kind == CoreKind::vector && !auto_sync_ && std::holds_alternative<ScalarStore>(instruction))
        auto_sync_.emplace();
    if (!auto_sync_ || launch.unflagged_store) return;
    auto_sync_->before(instruction);
    const std::optional<Count> store = auto_sync_->awaited_store();
    if (!store) return;
    launch.unflagged_store = rules_.fault(
        instruction,
        fmt::format("race on UB: no flag orders {} after the write by STORE{} on {}; --cce-auto-sync=off adds none",
                    rules_.text_of(instruction), line_note(*store), name_of(Pipe::scalar)),
        *store);
}

void Core::emit(Instruction instruction) {
    if (!has_pipe(kind, pipe_of(instruction))) return;
    instruction.line = line;
    for_each_access(instruction, [this](const Access& access) {
        if (access.start.space == Space::gm) launch.memory.prepare(access, line);
    });
    rules_.check(instruction);
    for_each_access(instruction, [this](const Access& access) { check_bounds(access); });
    if (!launch.kernel.auto_sync) {
        check_stores_are_flagged(instruction);
    } else if (auto_sync_) {
        for (const Instruction& inserted : auto_sync_->before(instruction)) launch.recording->add(index, inserted);
    }
    launch.recording->add(index, instruction);
    if (launch.is_computing()) units_.run(instruction);
    if (const std::string_view caveat = why_inexact(instruction); !caveat.empty()) launch.caveats.insert(caveat);
}

const std::byte* Core::bytes_at(const Address& address) {
    if (address.space != Space::gm || !launch.program.regions[address.region].is_input()) launch.start_computing();
    return units_.state().at(address);
}

void Core::set_flag(const Flag& flag) {
    if (flag.from != flag.to && has_pipe(kind, flag.to)) emit(SetFlag{flag});
}

void Core::wait_flag(const Flag& flag) {
    if (flag.from == flag.to) return barrier(flag.to);
    if (has_pipe(kind, flag.from)) emit(WaitFlag{flag});
}

void Core::barrier(Pipe drained) {
    if (drained != Pipe::scalar) emit(Barrier{drained});
}

}  // namespace cubesim::ascendc
