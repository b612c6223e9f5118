#include "model/isa/checked_program.hpp"

#include <algorithm>

#include "model/text/listing.hpp"

namespace cubesim {
namespace {

/// A 310P group is one core. On A2/A3 it is a vector core, or a cube core with up to two of them.
bool is_legal_group(const std::vector<CoreKind>& members, const Soc& soc) {
    using enum CoreKind;
    using Members = std::vector<CoreKind>;
    if (soc.is_310p()) return members == Members{unified};
    return members == Members{vector} || members == Members{cube} || members == Members{cube, vector} ||
           members == Members{cube, vector, vector};
}

void check_launch(const Launch& launch, const Soc& soc) {
    if (!is_legal_group(launch.members, soc)) {
        throw error_at(
            launch.line, "launch {}: on {} a group is {}", launch.name, soc.name,
            soc.is_310p() ? "one unified core" : "a vector core, or a cube core with up to two vector cores");
    }
    const Count vectors = std::ranges::count(launch.members, CoreKind::vector);
    Count most = launch.members.front() == CoreKind::vector ? soc.vector_cores : soc.cube_cores;
    if (vectors > 0) most = std::min(most, soc.vector_cores / vectors);
    if (launch.groups < 1 || launch.groups > most)
        throw error_at(launch.line, "launch {} has {} groups, but {} runs from 1 to {}", launch.name, launch.groups,
                       soc.name, most);
}

}  // namespace

Bytes capacity_of(Space space, const Soc& soc) {
    switch (space) {
        case Space::l1: return soc.l1_bytes;
        case Space::l0a: return soc.l0a_bytes;
        case Space::l0b: return soc.l0b_bytes;
        case Space::l0c: return soc.l0c_bytes;
        case Space::ub: return soc.ub_bytes;
        case Space::bias_table: return soc.bias_table_bytes;
        case Space::fixpipe_buffer: return soc.fixpipe_buffer_bytes;
        default: return soc.memory_bytes;
    }
}

CheckedProgram::CheckedProgram(const Soc& soc, const Program& program) : soc_(soc), program_(program) {
    if (program.main_launch >= program.launches.size()) throw ProgramError("the program has no main launch");
    for (const Launch& launch : program.launches) check_launch(launch, soc);
}

CheckedStream CheckedProgram::open(const Launch& launch, Count group, std::size_t member) const {
    return {*this, launch, group, member};
}

CheckedStream::CheckedStream(const CheckedProgram& program, const Launch& launch, Count group, std::size_t member)
    : reader_(launch.stream(group, member)),
      regions_(program.regions()),
      rules_{program.soc().family, launch.members[member], launch.members.size() > 1},
      core_name_(launch.core_name(group, member)) {
    for (std::size_t index = 0; index < local_space_count; ++index) {
        const auto space = static_cast<Space>(index);
        if (has_buffer(rules_.core, space)) capacities_[index] = capacity_of(space, program.soc());
    }
}

inline void CheckedStream::check(const Access& access) const {
    const Space space = access.start.space;
    Bytes capacity = 0;
    if (space == Space::gm) {
        rules_.require(access.start.region < regions_.size(), access.field, "is in no tensor");
        const Region& region = regions_[access.start.region];
        rules_.require(access.use == Use::read || !region.is_input(), access.field, "is an input");
        capacity = region.bytes();
    } else {
        capacity = capacities_[static_cast<std::size_t>(space)];
        rules_.require(capacity > 0, access.field, "is in a buffer that this kind of core lacks");
    }
    rules_.require(access.bytes > 0, access.field, "is empty");
    rules_.require(access.start.offset >= 0, access.field, "has a negative address");
    rules_.multiple(access.field, access.start.offset, access.alignment);
    rules_.range("pitch", access.pitch, access.rows > 1 && access.use != Use::read ? access.bytes : 0,
                 largest_global_size);
    if (access.rows > 1) rules_.multiple("pitch", access.pitch, access.alignment);

    const auto end = __int128{access.start.offset} + __int128{access.rows - 1} * access.pitch + access.bytes;
    if (end > capacity) refuse_overrun(access, end, capacity);
}

[[gnu::noinline]] void CheckedStream::refuse_overrun(const Access& access, __int128 end, Bytes capacity) const {
    const Space space = access.start.space;
    const std::string_view place = space == Space::gm ? regions_[access.start.region].name : name_of(space);
    rules_.refuse(access.field, fmt::format("reaches byte {} of {}, which has {}", end, place, capacity));
}

// Inlined into each kind of instruction, most of the tests of an access fold away.
template <class Op>
[[gnu::flatten]] void CheckedStream::check_operation(const Op& op) const {
    rules_.require(has_pipe(rules_.core, op.runs_on()), "pipe", "is not in this kind of core");
    op.check(rules_);
    for_each_access(op, [this](const Access& access) { check(access); });
}

const Instruction* CheckedStream::check_next_batch() {
    const std::span<const Instruction> batch = reader_.take_batch();
    next_ = end_ = nullptr;
    for (const Instruction& instruction : batch) {
        try {
            std::visit([this](const auto& op) { check_operation(op); }, instruction);
        } catch (const BrokenRule& broken) {
            throw fault(instruction, fmt::format("illegal instruction {}: {}", text_of(instruction), broken.what()));
        }
    }
    end_ = batch.data() + batch.size();
    return next_ = batch.data();
}

ProgramError CheckedStream::fault(const Instruction& instruction, std::string_view message, Count other_line) const {
    ProgramError error = error_at(instruction.line, "{}: {}", core_name_, message);
    if (other_line > 0) error.lines.push_back(other_line);
    return error;
}

std::string CheckedStream::text_of(const Instruction& instruction) const { return describe(instruction, regions_); }

void require_no_deadlock(std::span<CheckedStream* const> streams) {
    std::string waiting;
    std::vector<Count> lines;
    for (CheckedStream* stream : streams) {
        const Instruction* wait = stream->peek();
        if (wait == nullptr) continue;
        waiting +=
            fmt::format("\n  {} waits at {}{}", stream->core_name(), stream->text_of(*wait), line_note(wait->line));
        if (wait->line > 0 && std::ranges::count(lines, wait->line) == 0) lines.push_back(wait->line);
    }
    if (waiting.empty()) return;
    ProgramError error = error_at(lines.empty() ? 0 : lines.front(), "deadlock:{}", waiting);
    error.lines = std::move(lines);
    throw error;
}

}  // namespace cubesim
