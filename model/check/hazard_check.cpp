#include "model/check/hazard_check.hpp"

#include <deque>

#include "model/check/access_history.hpp"
#include "model/check/junk_tracker.hpp"
#include "model/run/launch_scheduler.hpp"
#include "model/text/listing.hpp"

namespace cubesim {
namespace {

/// The vendor's library puts a barrier behind an MMAD only if it has fewer fractals of sums than this.
constexpr Fractals least_self_ordering_fractals = 10;

// Which barriers a pipe needs is taken from what the vendor's kernels leave out. docs/programs.md lists the cases.

bool lands_in_order(const Instruction& instruction, Pipe pipe) {
    const auto* mmad = std::get_if<Mmad>(&instruction);
    return mmad != nullptr ? sums_bytes(mmad->m, mmad->n) >= least_self_ordering_fractals * sum_fractal_bytes
                           : pipe == Pipe::mte1;
}

/// The vendor's source for the 310P has no barrier before a move or a store. That chip's compiler adds its own.
bool awaits_its_pipe(const Instruction& instruction, Pipe pipe, CoreKind core) {
    return core == CoreKind::unified && pipe != Pipe::mte2 &&
           (std::holds_alternative<Copy>(instruction) || std::holds_alternative<Gather>(instruction));
}

/// A pipe takes its operands in order, so it may overwrite what it has read. Its results land later.
bool is_ordered_by_pipe(const Touch& earlier, const Touch& touch) {
    return earlier.shares_pipe_with(touch) && (earlier.use == Use::read || earlier.lands_in_order ||
                                               touch.awaits_its_pipe || earlier.serial == touch.serial);
}

/// What the groups of a launch share.
struct LaunchHistory {
    const CheckedProgram& program;
    const Launch& launch;
    ShadowMemory& memory;
    ChipBarriers<ChipClock> barriers{launch};
    std::vector<AccessHistory> regions{program.regions().size()};
};

class GroupCheck final : public GroupFollower {
public:
    GroupCheck(LaunchHistory& shared, Count group)
        : shared_(shared), group_(group), ordering_(shared.program.soc(), shared.launch, group, shared.barriers) {
        for (const CoreKind kind : shared.launch.members) cores_.emplace_back(shared.memory, kind);
    }

    void follow(std::size_t member, const Instruction& instruction, const CheckedStream& stream) override {
        const Pipe pipe = pipe_of(instruction);
        const Serial serial = ordering_.issue(member, pipe, instruction, stream);
        const VectorClock& clock = ordering_.clock(member, pipe);
        for_each_access(instruction, [&](const Access& access) {
            AccessHistory* history = history_of(member, access.start);
            if (history == nullptr) return;
            const Touch touch{mnemonic_of(instruction),
                              instruction.line,
                              serial,
                              static_cast<std::int16_t>(group_),
                              static_cast<std::uint8_t>(member),
                              pipe,
                              access.use,
                              lands_in_order(instruction, pipe),
                              awaits_its_pipe(instruction, pipe, shared_.launch.members[member])};
            history->record(access, touch, [&](const Touch& earlier) {
                if (!has_finished(earlier, clock) && !is_ordered_by_pipe(earlier, touch))
                    throw stream.fault(instruction, race(access, touch, earlier, stream.text_of(instruction)),
                                       earlier.line);
            });
        });
        cores_[member].junk.follow(instruction);
    }

    void finish(std::size_t member, const CheckedStream& stream) override { ordering_.finish(member, stream); }

private:
    struct CheckedCore {
        CheckedCore(ShadowMemory& memory, CoreKind kind) : junk(memory, kind) {}

        JunkTracker junk;
        std::array<AccessHistory, local_space_count> history;
    };

    /// Null for an input, which nothing writes.
    AccessHistory* history_of(std::size_t member, const Address& address) {
        if (address.space != Space::gm) return &cores_[member].history[static_cast<std::size_t>(address.space)];
        return shared_.program.regions()[address.region].is_input() ? nullptr : &shared_.regions[address.region];
    }

    bool has_finished(const Touch& earlier, const VectorClock& clock) const {
        if (earlier.group != group_ && !clock.others.groups) return false;
        const GroupClock& known = earlier.group == group_ ? clock.own : (*clock.others.groups)[earlier.group];
        return earlier.serial <= known[earlier.member][earlier.pipe];
    }

    [[gnu::cold]] std::string race(const Access& access, const Touch& touch, const Touch& earlier,
                                   std::string_view text) const {
        return fmt::format("race on {}: no {} orders {} after the {} by {}{} on {} of {}",
                           describe(access.start, shared_.program.regions()),
                           earlier.shares_pipe_with(touch) ? "barrier" : "flag", text,
                           earlier.use == Use::read ? "read" : "write", earlier.mnemonic, line_note(earlier.line),
                           name_of(earlier.pipe), shared_.launch.core_name(earlier.group, earlier.member));
    }

    LaunchHistory& shared_;
    Count group_;
    GroupOrdering ordering_;
    std::deque<CheckedCore> cores_;
};

}  // namespace

void check_program(const Soc& soc, const Program& program) {
    const CheckedProgram checked(soc, program);
    ShadowMemory memory(soc, program.regions);
    for (const Launch& launch : checked.launches()) {
        LaunchHistory shared{checked, launch, memory};
        follow_launch(checked, launch, 1, [&](Count group) { return std::make_unique<GroupCheck>(shared, group); });
    }
    memory.check_outputs();
}

}  // namespace cubesim
