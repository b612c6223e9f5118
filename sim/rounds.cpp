#include "sim/rounds.hpp"

namespace cubesim {
namespace {

/// A core drains between two groups, and finds its code warm for all but the first.
Stream groups_in_turn(const CheckedProgram& checked, const Launch& launch, Count first, std::size_t member) {
    constexpr std::size_t batch_size = 256;
    Batch batch;
    for (Count group = first; group < launch.groups; group += groups_at_once(launch, checked.soc())) {
        for (CheckedStream stream = checked.open(launch, group, member); stream.peek() != nullptr; stream.advance()) {
            auto* work = std::get_if<ScalarWork>(&batch.instructions.emplace_back(*stream.peek()));
            if (work != nullptr && work->kind == ScalarWork::Kind::start_up && group > first)
                work->kind = ScalarWork::Kind::loop;
            if (batch.instructions.size() == batch_size) co_yield batch;
        }
        batch.instructions.emplace_back(Barrier{});
        co_yield batch;
    }
}

}  // namespace

std::optional<Program> in_rounds(const Program& program, const CheckedProgram& checked) {
    std::optional<Program> folded;
    for (std::size_t index = 0; index < program.launches.size(); ++index) {
        const Launch& launch = program.launches[index];
        const Count at_once = groups_at_once(launch, checked.soc());
        if (launch.groups <= at_once) continue;
        if (!folded) folded = program;
        folded->launches[index].groups = at_once;
        folded->launches[index].stream = [&checked, &launch](Count group, std::size_t member) {
            return groups_in_turn(checked, launch, group, member);
        };
    }
    return folded;
}

}  // namespace cubesim
