#include "model/run/executor.hpp"

#include <atomic>
#include <vector>

#include "base/host/parallel.hpp"
#include "base/interrupt.hpp"
#include "model/run/deferring_core.hpp"
#include "model/run/launch_scheduler.hpp"
#include "model/run/program_memo.hpp"

namespace cubesim {
namespace {

/// Starting a thread takes about as long as a program over so many bytes.
constexpr Bytes least_bytes_for_threads = 512 * kib;

/// A few megabytes. A longer program has enough work to hide the time that it takes to generate.
constexpr Count most_kept_steps = 48 * 1024;

/// The steps of a run, for a memo.
struct StepNotes {
    ProgramMemo::Steps steps;
    std::atomic<Count> room = most_kept_steps;

    bool is_whole() const { return room >= 0; }

    /// Groups that wait for each other cannot be replayed one after another.
    void note(ProgramMemo::GroupSteps& group, std::size_t member, const Instruction& instruction) {
        if (const auto* wait = std::get_if<CrossWait>(&instruction); wait != nullptr && wait->scope != Scope::group)
            room = -1;
        const bool has_effect = !std::holds_alternative<ScalarWork>(instruction) &&
                                std::visit([]<class Op>(const Op& /*op*/) { return !OnlyOrders<Op>; }, instruction);
        if (has_effect && is_whole() && --room >= 0) group.push_back({member, instruction});
    }
};

/// One host task: a cube core and its vector cores.
class RunningGroup final : public GroupFollower {
public:
    RunningGroup(ChipState& chip, InputLayouts& inputs, const Launch& launch) {
        cores_.reserve(launch.members.size());
        for (const CoreKind kind : launch.members) cores_.emplace_back(chip, inputs, kind);
    }

    void take_notes(StepNotes& notes, ProgramMemo::GroupSteps& steps) {
        notes_ = &notes;
        steps_ = &steps;
    }

    void follow(std::size_t member, const Instruction& instruction, const CheckedStream& /*stream*/) override {
        cores_[member].run(instruction);
        if (notes_ != nullptr) notes_->note(*steps_, member, instruction);
    }

    void replay(const ProgramMemo::GroupSteps& steps) {
        for (Count done = 0; const auto& [member, instruction] : steps) {
            cores_[member].run(instruction);
            if (++done % instructions_between_polls == 0) check_interrupt();
        }
    }

private:
    std::vector<DeferringCore> cores_;
    StepNotes* notes_ = nullptr;
    ProgramMemo::GroupSteps* steps_ = nullptr;
};

/// The regions that only the program sees. A thread keeps a small block for its next run, since fresh pages take
/// longer to come by than a short program takes to run.
class Scratch {
public:
    Scratch(const Program& program, std::span<std::byte*> regions) : block_(std::exchange(spare(), {})) {
        const auto bytes_of = [](const Region& region) {
            const bool is_scratch = region.role == Role::staged || region.role == Role::workspace;
            return is_scratch ? round_up(region.bytes(), fractal_bytes) : 0;
        };
        Bytes bytes = 0;
        for (const Region& region : program.regions) bytes += bytes_of(region);
        if (block_.size() < bytes) block_ = ByteBuffer(bytes);
        std::byte* next = block_.data();
        for (std::size_t index = 0; index < regions.size(); ++index) {
            if (const Bytes size = bytes_of(program.regions[index]); size > 0)
                regions[index] = std::exchange(next, next + size);
        }
    }
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch() {
        if (block_.size() <= largest_spare) spare() = std::move(block_);
    }

private:
    static constexpr Bytes largest_spare = 32 * mib;

    static ByteBuffer& spare() {
        thread_local ByteBuffer block;
        return block;
    }

    ByteBuffer block_;
};

int threads_for(const Program& program, const ValueOptions& options) {
    Bytes bytes = 0;
    for (const Region& region : program.regions) bytes += region.role == Role::workspace ? 0 : region.bytes();
    return options.threads == 0 && bytes < least_bytes_for_threads ? 1 : options.threads;
}

void replay_steps(const ProgramMemo::Steps& steps, const Program& program, ChipState& chip, InputLayouts& inputs,
                  int threads) {
    for (std::size_t index = 0; index < steps.size(); ++index) {
        const Launch& launch = program.launches[index];
        parallel_for(launch.groups, threads,
                     [&](Count group) { RunningGroup(chip, inputs, launch).replay(steps[index][group]); });
    }
}

void follow_streams(const CheckedProgram& program, ChipState& chip, InputLayouts& inputs, int threads,
                    ProgramMemo* memo) {
    const bool takes_notes = memo != nullptr && memo->wants_steps();
    StepNotes notes;
    for (const Launch& launch : program.launches()) {
        if (takes_notes) notes.steps.emplace_back(launch.groups);
        follow_launch(program, launch, threads, [&](Count group) {
            auto running = std::make_unique<RunningGroup>(chip, inputs, launch);
            if (takes_notes) running->take_notes(notes, notes.steps.back()[group]);
            return running;
        });
    }
    if (takes_notes && notes.is_whole()) memo->keep(std::move(notes.steps), most_kept_steps - notes.room);
}

}  // namespace

void execute_program(const Soc& soc, const Program& program, std::vector<std::byte*> tensors,
                     const ValueOptions& options, std::span<const std::size_t> plain) {
    const CheckedProgram checked(soc, program);
    tensors.resize(program.regions.size());
    const Scratch scratch(program, tensors);
    ChipState chip{soc, std::move(tensors), options.overflow, options.host_isa};
    InputLayouts inputs(chip, program.regions, plain);
    const int threads = threads_for(program, options);
    if (const auto steps = options.memo != nullptr ? options.memo->steps() : nullptr)
        return replay_steps(*steps, program, chip, inputs, threads);
    follow_streams(checked, chip, inputs, threads, options.memo);
}

}  // namespace cubesim
