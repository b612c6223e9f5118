#include "model/run/executor.hpp"

#include <algorithm>
#include <deque>
#include <optional>

#include "base/error.hpp"
#include "base/host/parallel.hpp"
#include "model/run/group_scheduler.hpp"
#include "model/units/units.hpp"

namespace cubesim {
namespace {

/// One host task: a cube core and its vector cores.
class RunningGroup {
public:
    RunningGroup(ChipState& chip, const Program& program, const Launch& launch, Count group)
        : scheduler_(chip.soc, program, launch, group) {
        for (const CoreKind kind : launch.members) cores_.emplace_back(chip, kind);
    }

    bool run_phase() {
        return scheduler_.run_phase([this](std::size_t member, const Instruction& instruction) {
            // Within a core, stream order satisfies every flag and barrier, so those have nothing to execute.
            std::visit(
                [&](const auto& op) {
                    if constexpr (requires { execute(op, cores_[member]); }) execute(op, cores_[member]);
                },
                instruction);
        });
    }

private:
    GroupScheduler scheduler_;
    std::deque<CoreState> cores_;
};

void execute_launch(ChipState& chip, const Program& program, const Launch& launch, int threads) {
    // A group exists only while it runs or waits at a barrier, so the next one finds its buffers in the host's cache.
    std::vector<std::optional<RunningGroup>> groups(launch.groups);
    for (Count waiting = launch.groups; waiting > 0;) {
        parallel_for(launch.groups, threads, [&](Count group) {
            if (!groups[group]) groups[group].emplace(chip, program, launch, group);
            if (groups[group]->run_phase()) groups[group].reset();
        });
        waiting = std::ranges::count(groups, true, &std::optional<RunningGroup>::has_value);
        require_all_at_barrier(launch, waiting);
    }
}

}  // namespace

void execute_program(const Soc& soc, const Program& program, std::vector<std::byte*> tensors,
                     const ValueOptions& options) {
    tensors.resize(program.regions.size());
    std::vector<ByteBuffer> scratch;
    for (std::size_t index = 0; index < tensors.size(); ++index) {
        const Region& region = program.regions[index];
        if (region.role == Role::staged || region.role == Role::workspace)
            tensors[index] = scratch.emplace_back(region.bytes()).data();
    }
    ChipState chip{soc, std::move(tensors), options.overflow, options.host_isa};
    for (const Launch& launch : program.launches) execute_launch(chip, program, launch, options.threads);
}

}  // namespace cubesim
