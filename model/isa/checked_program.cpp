#include "model/isa/checked_program.hpp"

#include <algorithm>
#include <set>

#include "model/chip/capabilities.hpp"
#include "model/text/listing.hpp"

namespace cubesim {
namespace {

/// A 310P group is one core. On A2/A3 it is a vector core, or a cube core with up to two of them.
bool is_legal_group(const std::vector<CoreKind>& members, const Soc& soc) {
    using enum CoreKind;
    using Members = std::vector<CoreKind>;
    if (!capabilities_of(soc).has_vector_cores) return members == Members{unified};
    return members == Members{vector} || members == Members{cube} || members == Members{cube, vector} ||
           members == Members{cube, vector, vector};
}

void check_launch(const Launch& launch, const Soc& soc) {
    if (!is_legal_group(launch.members, soc)) {
        throw error_at(launch.line, "launch {}: on {} a group is {}", launch.name, soc.name,
                       capabilities_of(soc).has_vector_cores
                           ? "a vector core, or a cube core with up to two vector cores"
                           : "one unified core");
    }
    if (launch.groups < 1 || launch.groups > max_launch_groups)
        throw error_at(launch.line, "launch {} has {} groups, but a launch has from 1 to {}", launch.name,
                       launch.groups, max_launch_groups);
    if (groups_at_once(launch, soc) == 0)
        throw error_at(launch.line, "{} has too few cores for a group of launch {}", soc.name, launch.name);
}

/// The executor follows the flags between cores, and no others.
bool is_irrelevant_to_values(const Instruction& instruction) {
    return std::holds_alternative<ScalarWork>(instruction) || std::holds_alternative<SetFlag>(instruction) ||
           std::holds_alternative<WaitFlag>(instruction) || std::holds_alternative<Barrier>(instruction);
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

Count groups_at_once(const Launch& launch, const Soc& soc) {
    const Count vectors = std::ranges::count(launch.members, CoreKind::vector);
    const Count leaders = launch.members.front() == CoreKind::vector ? soc.vector_cores : soc.cube_cores;
    return vectors > 0 ? std::min(leaders, soc.vector_cores / vectors) : leaders;
}

InstructionRules rules_for(const Soc& soc, const Launch& launch, std::size_t member) {
    return {.chip = capabilities_of(soc),
            .core = launch.members[member],
            .in_mixed_group = launch.members.size() > 1,
            .has_vector_pair = launch.members.size() > 2,
            .runs_in_rounds = launch.groups > groups_at_once(launch, soc)};
}

CheckedProgram::CheckedProgram(const Soc& soc, const Program& program, Analyse analyse)
    : soc_(soc), program_(program), analyse_(std::move(analyse)) {
    if (program.main_launch >= program.launches.size()) throw ProgramError("the program has no main launch");
    for (const Launch& launch : program.launches) {
        check_launch(launch, soc);
        caches_.emplace_back(launch.members.size());
    }
}

CheckedStream CheckedProgram::open(const Launch& launch, Count group, std::size_t member) const {
    return {*this, launch, group, member};
}

Bytes CheckedProgram::keep_for_values(Bytes room) {
    decltype(kept_) kept;
    std::set<const CodeBlock*> counted;
    Bytes bytes = 0;
    for (const Launch& launch : launches()) {
        caches_[kept.size()] = std::vector<BlockCache>(launch.members.size());
        for (Count core = 0; auto& blocks : kept.emplace_back(launch.groups * launch.members.size())) {
            CheckedStream stream = open(launch, core / std::ssize(launch.members), core % launch.members.size());
            for (++core; stream.read_batch(true);) {
                const auto& [code, offsets] = blocks.emplace_back(stream.fresh_);
                bytes += sizeof(PlacedBlock) + offsets.size() * sizeof(Bytes);
                if (counted.insert(code.get()).second) bytes += code->instructions.size() * sizeof(Instruction);
                if (bytes > room) return 0;
            }
        }
    }
    caches_.clear();
    kept_ = std::move(kept);
    return bytes + sizeof(*this) + sizeof(Soc);
}

CheckedStream::CheckedStream(const CheckedProgram& program, const Launch& launch, Count group, std::size_t member)
    : program_(&program),
      launch_(&launch),
      group_(group),
      member_(member),
      regions_(program.regions()),
      rules_(rules_for(program.soc(), launch, member)) {
    const std::size_t place = &launch - program.launches().data();
    if (!program.kept_.empty()) {
        kept_ = program.kept_[place][group * launch.members.size() + member];
        return;
    }
    cache_ = &program.caches_[place][member];
    source_.emplace(launch.stream(group, member));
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

void CheckedStream::check(const Instruction& instruction) const {
    try {
        std::visit([this](const auto& op) { check_operation(op); }, instruction);
    } catch (const BrokenRule& broken) {
        throw fault(instruction, fmt::format("illegal instruction {}: {}", text_of(instruction), broken.what()));
    }
}

const Instruction& CheckedStream::placed(const Instruction& instruction, Bytes offset) {
    placed_ = instruction;
    global_address(placed_)->offset = offset;
    return placed_;
}

/// Takes the code apart into `fresh_`. Returns whether the block is known; if not, all of it has been checked.
bool CheckedStream::find_or_check(std::vector<Instruction> code) {
    std::vector<GlobalUse> global;
    fresh_.offsets.clear();
    for (std::size_t index = 0; index < code.size(); ++index) {
        Address* address = global_address(code[index]);
        if (address == nullptr) continue;
        global.push_back({index, address->region, address->offset});
        fresh_.offsets.push_back(std::exchange(address->offset, 0));
    }
    fresh_.code = cache_->find(code);
    if (fresh_.code) return true;

    global.push_back({code.size()});
    for (auto use = global.begin(); const Instruction& instruction : code) {
        const bool is_global = &instruction == code.data() + use->position;
        check(is_global ? placed(instruction, use->checked) : instruction);
        if (!is_global) continue;
        for_each_access(instruction, [&](const Access& access) {
            if (access.start.space == Space::gm) use->max_offset = regions_[use->region].bytes() - access.end();
        });
        ++use;
    }
    code.shrink_to_fit();
    std::any analysis = program_->analyse_ ? program_->analyse_(code) : std::any();
    fresh_.code = std::make_shared<const CodeBlock>(CodeBlock{std::move(code), std::move(global), std::move(analysis)});
    cache_->add(fresh_.code);
    return false;
}

/// Leaves the next block in `fresh_`, checked at its offsets. Returns false at the end of the stream.
bool CheckedStream::read_batch(bool values_only) {
    Batch* batch = source_->next();
    if (batch == nullptr) return false;
    batch->known = cache_;
    const auto shift = [&](PlacedBlock& block, Count times) {
        for (std::size_t index = 0; index < block.offsets.size(); ++index) {
            const std::size_t region = block.code->global[index].region;
            if (region < batch->origins.size()) block.offsets[index] += times * batch->origins[region];
        }
    };

    bool is_known = true;
    if (const NamedBlock* recalled = std::exchange(batch->recalled, nullptr)) {
        shift(fresh_ = recalled->block, 1);
    } else {
        std::vector<Instruction> code = std::exchange(batch->instructions, {});
        if (values_only) std::erase_if(code, is_irrelevant_to_values);
        is_known = find_or_check(std::move(code));
        if (!batch->name.empty()) {
            NamedBlock named{fresh_, batch->state};
            shift(named.block, -1);
            cache_->add(batch->name, std::move(named));
        }
    }
    for (std::size_t index = 0; is_known && index < fresh_.offsets.size(); ++index) {
        const GlobalUse& use = fresh_.code->global[index];
        if (!use.surely_allows(fresh_.offsets[index]))
            check(placed(fresh_.code->instructions[use.position], fresh_.offsets[index]));
    }
    return true;
}

bool CheckedStream::open_next_block() {
    block_ = nullptr;
    position_ = stop_ = stops_passed_ = 0;
    if (source_ ? !read_batch(false) : kept_.empty()) return false;
    const PlacedBlock& next = source_ ? fresh_ : kept_.front();
    if (!source_) kept_ = kept_.subspan(1);
    block_ = next.code.get();
    instructions_ = block_->instructions.data();
    offsets_ = next.offsets.data();
    stop_ = block_->global.front().position;
    return true;
}

/// The stream stops at the end of a block, at an instruction that needs its offset, and just after one.
const Instruction* CheckedStream::peek_at_stop() {
    while (block_ == nullptr || position_ == block_->instructions.size()) {
        if (!open_next_block()) return nullptr;
    }
    while (position_ > stop_) stop_ = block_->global[++stops_passed_].position;
    return position_ < stop_ ? instructions_ + position_ : &placed(instructions_[position_], offsets_[stops_passed_]);
}

ProgramError CheckedStream::fault(const Instruction& instruction, std::string_view message, Count other_line) const {
    ProgramError error = error_at(instruction.line, "{}: {}", core_name(), message);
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
