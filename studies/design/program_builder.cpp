#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "model/check/auto_sync.hpp"
#include "model/isa/checked_program.hpp"
#include "model/text/program_text.hpp"
#include "studies/design/builder.hpp"
#include "studies/exec/program_plan.hpp"

namespace cubesim::design {
namespace {

/// A tensor is declared through a program's text, so that whatever can be built can also be saved and read again.
Region declared_region(std::string_view name, std::string_view role, const Shape& shape, DType dtype, Format format) {
    const std::string text =
        fmt::format("cubesim program {}\ntensor {}: {}, {} ({}){}\nlaunch any (1 x cube)", program_format_version, name,
                    role, name_of(dtype), fmt::join(shape, ", "), format == Format::nz ? ", nz" : "");
    try {
        std::vector<Region> regions = parse_program(text).program.regions;
        if (regions.size() == 1 && regions.front().name == name) return std::move(regions.front());
    } catch (const ProgramError& error) {
        const std::string_view message = error.what();
        throw ProgramError("tensor '{:.60}' {}{}", name, shape_text(shape), message.substr(message.find(':')));
    }
    throw ProgramError("'{:.60}' is no name for a tensor", name);
}

std::vector<CoreKind> group_members(const Soc& soc, Count cubes, Count vectors) {
    if (cubes == 0) return {CoreKind::vector};
    if (vectors < 0 || vectors > soc.vector_cores) throw ProgramError("a cube cannot have {} vector cores", vectors);
    std::vector<CoreKind> members(1 + vectors, CoreKind::vector);
    members.front() = core_with_cube(soc);
    return members;
}

}  // namespace

ProgramBuilder::ProgramBuilder(Soc soc, bool auto_sync) : soc_(std::move(soc)), auto_sync_(auto_sync) {
    if (auto_sync && !capabilities_of(soc_).has_vector_cores)
        throw InputError("auto_sync follows the compiler for A2 and A3; what that for {} adds is not known", soc_.name);
}

Count ProgramBuilder::line_number(std::string_view file, Count line) {
    const Count index = std::ranges::find(files_, file) - files_.begin();
    if (index == std::ssize(files_)) files_.emplace_back(file);
    return index * lines_per_file + line % lines_per_file;
}

TensorView ProgramBuilder::tensor(std::string_view name, std::string_view role, const Shape& shape, DType dtype,
                                  Format format, Count line) {
    if (std::ranges::count(program_.regions, name, &Region::name) > 0)
        throw ProgramError("{} is already declared", name);
    if (std::ssize(program_.regions) == max_program_tensors)
        throw ProgramError("a program has at most {} tensors", max_program_tensors);
    Region region = declared_region(name, role, shape, dtype, format);
    region.line = line;
    if (shape.size() > 3) throw ProgramError("a tensor has at most three dimensions");
    TensorView view = TensorView::global(in_gm(program_.regions.size()), dtype, region.shape, format);
    view.rank = shape.size();
    view.owner = this;
    program_.regions.push_back(std::move(region));
    return view;
}

std::vector<CoreBuilder*> ProgramBuilder::launch(std::string_view name, Count cubes, Count vectors, Count line) {
    if (std::ssize(program_.launches) == max_program_launches)
        throw ProgramError("a program has at most {} launches", max_program_launches);
    Launch launch{.name = std::string(name.empty() ? "Kernel" : name.substr(0, 100)),
                  .groups = cubes == 0 ? vectors : cubes,
                  .members = group_members(soc_, cubes, vectors),
                  .line = line};
    const Program alone{.launches = {launch}};
    const CheckedProgram fits_the_chip(soc_, alone);

    launch.stream = [streams = streams_, first = cores_.size(), size = launch.members.size()](Count group,
                                                                                              std::size_t member) {
        return stored_stream(streams->cores[first + group * size + member], streams);
    };
    std::vector<CoreBuilder*> cores;
    for (Count group = 0; group < launch.groups; ++group) {
        for (const CoreKind kind : launch.members) cores.push_back(&cores_.emplace_back(*this, kind));
    }
    program_.main_launch = program_.launches.size();
    program_.launches.push_back(std::move(launch));
    return cores;
}

void ProgramBuilder::count_instructions(Count more) {
    instructions_ += more;
    if (instructions_ > max_program_instructions)
        throw ProgramError("a program has at most {} instructions: use larger tiles", max_program_instructions);
}

void ProgramBuilder::require_unfinished() const {
    if (finished_) throw ProgramError("the program has been checked, run or saved, so nothing can be added to it");
}

void ProgramBuilder::add_automatic_sync() {
    plan_of_program(soc_, program_, "");  // which refuses an illegal instruction
    for (std::size_t index = 0; index < cores_.size(); ++index) {
        if (cores_[index].kind() != CoreKind::vector) continue;
        AutoSync sync;
        std::vector<Instruction>& code = streams_->cores[index];
        for (const Instruction& instruction : std::exchange(code, {})) {
            const std::span<const Instruction> inserted = sync.before(instruction);
            count_instructions(std::ssize(inserted));
            code.insert(code.end(), inserted.begin(), inserted.end());
            code.push_back(instruction);
        }
    }
}

SharedPlan ProgramBuilder::finish(std::string title) {
    if (program_.launches.empty()) throw ProgramError("the program has no launch");
    if (!std::exchange(finished_, true)) {
        for (CoreBuilder& core : cores_) streams_->cores.push_back(core.finish());
        if (auto_sync_) add_automatic_sync();
    }
    return plan_of_program(soc_, program_, std::move(title));
}

}  // namespace cubesim::design
