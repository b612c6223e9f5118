#include "model/run/executor.hpp"

#include <vector>

#include "model/run/deferring_core.hpp"
#include "model/run/fusion/fused_block.hpp"
#include "model/run/launch_execution.hpp"
#include "model/run/launch_scheduler.hpp"

namespace cubesim {
namespace {

/// Starting a thread takes about as long as a program over so many bytes.
constexpr Bytes min_bytes_for_threads = 512 * kib;

/// One host task: a cube core and its vector cores.
class RunningGroup final : public GroupFollower {
public:
    RunningGroup(ChipState& chip, InputLayouts& inputs, const Launch& launch) : inputs_(inputs) {
        cores_.reserve(launch.members.size());
        for (const CoreKind kind : launch.members) cores_.push_back({DeferringCore(chip, inputs, kind)});
    }

    std::size_t follow(std::size_t member, const Instruction& instruction, const CheckedStream& stream) override {
        auto& [core, steps] = cores_[member];
        if (stream.position() == 0) steps = FusedBlock::steps_of(stream.block());
        if (steps.empty() || (steps.front().joins_cores && steps.front().position == stream.position())) {
            core.run(instruction);
            if (!steps.empty()) steps = steps.subspan(1);
            return 1;
        }
        for (; !steps.empty() && !steps.front().joins_cores; steps = steps.subspan(1)) run(steps.front(), core, stream);
        return (steps.empty() ? stream.block().instructions.size() : steps.front().position) - stream.position();
    }

private:
    struct RunningCore {
        DeferringCore core;
        std::span<const FusedStep> steps;  ///< what is left of its block, if that is fused
    };

    void run(const FusedStep& step, DeferringCore& core, const CheckedStream& stream) {
        if (step.chain) return step.chain->run(core.state(), inputs_, stream.offsets());
        const CodeBlock& block = stream.block();
        if (block.global[step.global].position != step.position) return core.run(block.instructions[step.position]);
        Instruction placed = block.instructions[step.position];
        global_address(placed)->offset = stream.offsets()[step.global];
        core.run(placed);
    }

    InputLayouts& inputs_;
    std::vector<RunningCore> cores_;
};

/// The regions that only the program sees. A thread keeps a small block for its next run, since fresh pages take
/// longer to come by than a short program takes to run.
class Scratch {
public:
    Scratch(const CheckedProgram& program, std::span<std::byte*> regions) : block_(std::exchange(spare(), {})) {
        const auto bytes_of = [](const Region& region) {
            const bool is_scratch = region.role == Role::staged || region.role == Role::workspace;
            return is_scratch ? round_up(region.bytes(), fractal_bytes) : 0;
        };
        Bytes bytes = 0;
        for (const Region& region : program.regions()) bytes += bytes_of(region);
        if (block_.size() < bytes) block_ = ByteBuffer(bytes);
        std::byte* next = block_.data();
        for (std::size_t index = 0; index < regions.size(); ++index) {
            if (const Bytes size = bytes_of(program.regions()[index]); size > 0)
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

int threads_for(const CheckedProgram& program, const ValueOptions& options) {
    Bytes bytes = 0;
    for (const Region& region : program.regions()) bytes += region.role == Role::workspace ? 0 : region.bytes();
    return options.threads == 0 && bytes < min_bytes_for_threads ? 1 : options.threads;
}

}  // namespace

void execute_launch(const CheckedProgram& program, const Launch& launch, ChipState& chip, InputLayouts& inputs,
                    int threads) {
    follow_launch(program, launch, threads,
                  [&](Count /*group*/) { return std::make_unique<RunningGroup>(chip, inputs, launch); });
}

void execute_program(const CheckedProgram& program, std::vector<std::byte*> tensors, const ValueOptions& options,
                     std::span<const std::size_t> plain, const ListedInputs& lists) {
    tensors.resize(program.regions().size());
    const Scratch scratch(program, tensors);
    ChipState chip{program.soc(), std::move(tensors), options.overflow, options.host_isa};
    InputLayouts inputs(chip, program.regions(), plain);
    for (const auto& [region, parts] : lists) inputs.hold_in_parts(region, parts);
    for (const Launch& launch : program.launches())
        execute_launch(program, launch, chip, inputs, threads_for(program, options));
}

}  // namespace cubesim
