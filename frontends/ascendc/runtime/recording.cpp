#include "frontends/ascendc/runtime/recording.hpp"

#include <map>

#include "base/error.hpp"
#include "kernels/toolkit/lean_start_up.hpp"
#include "model/isa/code_block.hpp"

namespace cubesim::ascendc {
namespace {

// A matmul of 16384 x 16384 x 16384 has about twenty million.
constexpr Count max_core_instructions = 4'000'000;
constexpr Count max_launch_instructions = 32'000'000;
constexpr Count max_distinct_instructions = 8'000'000;

// The scalar instructions that are charged for a call. docs/reference/ascendc.md has their evidence.
constexpr Count scalar_work_per_call = 20;

constexpr std::size_t batch_instructions = 256;
constexpr Bytes not_global = -1;

std::size_t hash_of(const Instruction& instruction) {
    std::size_t hash = instruction.line;
    const auto mix = [&](std::size_t value) { hash = hash * 1'000'003 + value; };
    mix(instruction.index());
    for_each_access(instruction, [&](const Access& access) { mix(access.start.offset * 31 + access.bytes); });
    if (const auto* set = std::get_if<SetFlag>(&instruction)) mix(set->id);
    if (const auto* wait = std::get_if<WaitFlag>(&instruction)) mix(wait->id);
    return hash;
}

}  // namespace

void Recording::add(std::size_t core, Instruction instruction) {
    std::vector<Entry>& entries = cores_[core];
    if (std::ssize(entries) == max_core_instructions || instructions_ == max_launch_instructions ||
        std::ssize(distinct_) == max_distinct_instructions) {
        throw ProgramError(
            "this core has issued {} instructions and the launch {}, which is the limit: is a loop endless?",
            entries.size(), instructions_);
    }
    Address* address = global_address(instruction);
    const Bytes offset = address != nullptr ? std::exchange(address->offset, 0) : not_global;
    const Instruction*& known = recent_[hash_of(instruction) % recent_slots];
    if (known == nullptr || *known != instruction) known = &distinct_.emplace_back(instruction);
    entries.push_back({known, offset});
    ++instructions_;
}

Instruction Recording::at(std::size_t core, std::size_t position) const {
    const Entry& entry = cores_[core][position];
    Instruction instruction = *entry.instruction;
    if (entry.global_offset != not_global) global_address(instruction)->offset = entry.global_offset;
    return instruction;
}

Bytes Recording::bytes() const {
    return static_cast<Bytes>(instructions_ * sizeof(Entry) + distinct_.size() * sizeof(Instruction) +
                              recent_slots * sizeof(void*));
}

void Recording::for_each_global_access(const std::function<void(const Access&)>& visit) const {
    for (const std::vector<Entry>& entries : cores_) {
        for (const Entry& entry : entries) {
            if (entry.global_offset == not_global) continue;
            for_each_access(*entry.instruction, [&](Access access) {
                access.start.offset += entry.global_offset;
                if (access.start.space == Space::gm) visit(access);
            });
        }
    }
}

std::set<std::size_t> Recording::left_operands() const {
    std::set<std::size_t> regions;
    for (const std::vector<Entry>& entries : cores_) {
        std::map<Bytes, std::size_t, std::greater<>> loaded;  // by where they start in L1
        for (const Entry& entry : entries) {
            Address src;
            for_each_access(*entry.instruction, [&](const Access& access) {
                if (access.use == Use::read) {
                    src = access.start;
                } else if (access.start.space == Space::l1 && entry.global_offset != not_global) {
                    loaded.erase(loaded.upper_bound(access.end()), loaded.lower_bound(access.start.offset));
                    loaded[access.start.offset] = src.region;
                } else if (access.start.space == Space::l0a) {
                    if (const auto load = loaded.lower_bound(src.offset); load != loaded.end())
                        regions.insert(load->second);
                }
            });
        }
    }
    return regions;
}

/// The start-up stands for all the scalar work up to the first transfer.
Stream Recording::stream(std::shared_ptr<const Recording> recording, std::size_t core, CoreKind kind) {
    Batch batch;
    batch.instructions.emplace_back(
        ScalarWork{kind == CoreKind::cube ? lean_cube_start_up : lean_vector_start_up, ScalarWork::Kind::start_up});
    bool has_started = false;
    for (const Entry& entry : recording->cores_[core]) {
        batch.instructions.reserve(batch_instructions + 2);
        if (has_started)
            batch.instructions.emplace_back(ScalarWork{scalar_work_per_call}).line = entry.instruction->line;
        Instruction& instruction = batch.instructions.emplace_back(*entry.instruction);
        if (entry.global_offset != not_global) {
            global_address(instruction)->offset = entry.global_offset;
            has_started |= pipe_of(instruction) != Pipe::scalar;
        }
        if (batch.instructions.size() >= batch_instructions) co_yield batch;
    }
    if (!batch.instructions.empty()) co_yield batch;
}

}  // namespace cubesim::ascendc
