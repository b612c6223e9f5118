#include "model/run/executor.hpp"

#include <deque>

#include "model/run/launch_scheduler.hpp"
#include "model/units/units.hpp"

namespace cubesim {
namespace {

/// One host task: a cube core and its vector cores.
class RunningGroup final : public GroupFollower {
public:
    RunningGroup(ChipState& chip, const Launch& launch) {
        for (const CoreKind kind : launch.members) cores_.emplace_back(chip, kind);
    }

    void follow(std::size_t member, const Instruction& instruction, const CheckedStream& /*stream*/) override {
        std::visit([&](const auto& op) { execute(op, cores_[member]); }, instruction);
    }

private:
    std::deque<CoreState> cores_;
};

}  // namespace

void execute_program(const Soc& soc, const Program& program, std::vector<std::byte*> tensors,
                     const ValueOptions& options) {
    const CheckedProgram checked(soc, program);
    tensors.resize(program.regions.size());
    std::vector<ByteBuffer> scratch;
    for (std::size_t index = 0; index < tensors.size(); ++index) {
        const Region& region = program.regions[index];
        if (region.role == Role::staged || region.role == Role::workspace)
            tensors[index] = scratch.emplace_back(region.bytes()).data();
    }
    ChipState chip{soc, std::move(tensors), options.overflow, options.host_isa};
    for (const Launch& launch : checked.launches()) {
        follow_launch(checked, launch, options.threads,
                      [&](Count /*group*/) { return std::make_unique<RunningGroup>(chip, launch); });
    }
}

}  // namespace cubesim
