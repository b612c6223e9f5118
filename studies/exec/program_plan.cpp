#include "studies/exec/program_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "base/files/tensor_file.hpp"
#include "kernels/toolkit/int4.hpp"
#include "kernels/toolkit/random_tensors.hpp"
#include "kernels/weight_layout/operators.hpp"
#include "model/isa/checked_program.hpp"
#include "model/isa/exactness.hpp"
#include "model/text/program_text.hpp"

namespace cubesim {
namespace {

bool is_first_contents(const TensorUse& use) { return use.slot.name != use.slot.api_name; }

class ProgramPlan final : public Plan {
public:
    ProgramPlan(Soc chip, Program program, std::string title)
        : Plan("program", std::move(chip)), program_(std::move(program)), title_(std::move(title)) {
        Bytes bytes = 0;
        for (const Region& region : program_.regions) {
            bytes += region.bytes();
            if (bytes > soc.memory_bytes)
                throw error_at(region.line, "with {}, the tensors need more than the {} bytes that {} has", region.name,
                               soc.memory_bytes, soc.name);
            if (region.role == Role::allocation) uses.push_back(first_contents_of(region));
            if (region.role != Role::staged && region.role != Role::workspace) {
                uses.push_back(use_of_region(region));
            } else {
                workspace_bytes += region.bytes();
            }
        }
        survey();
    }

    Program program() const override { return program_; }
    Values fields() const override { return {}; }
    AccuracyClass accuracy_class() const override { return {"own programs"}; }
    bool keeps_code_warm() const override { return true; }
    std::vector<std::string> unmeasured(Bytes /*read_from_dram*/) const override { return {"a program of your own"}; }

    Summary summary() const override {
        const Launch& launch = program_.launches[program_.main_launch];
        Summary summary{.title = title_,
                        .kernel = launch.name,
                        .cores = launch.groups,
                        .path = "program",
                        .vendors = false,
                        .macs = macs_};
        for (std::size_t index = 0; index < local_space_count; ++index) {
            const auto space = static_cast<Space>(index);
            if (reached_[index] > 0)
                summary.buffers.push_back({name_of(space), reached_[index], capacity_of(space, soc)});
        }
        return summary;
    }

    /// An allocation is two tensors: an input with its first contents, and the output that starts as a copy of that.
    void compute(const Tensors& tensors, const ValueOptions& options) const override {
        for (const TensorUse& use : uses) {
            if (!is_first_contents(use)) continue;
            const Tensor contents = in_format(tensors[use.slot], use.format);
            std::ranges::copy(contents.bytes.first(use.bytes()), tensors[use.slot.api_name].bytes.begin());
        }
        Plan::compute(tensors, options);
    }

    /// Scale words are small enough that sums of int8 products seldom overflow float16.
    Tensors random_inputs(std::uint64_t seed) const override {
        RandomTensors random(*this, seed);
        Tensors inputs;
        for (const TensorUse& use : uses) {
            const float reach = is_float(use.dtype) ? 1 : holds_scale_words(use.dtype) ? 1e-3F : 1e3F;
            if (!use.slot.is_output()) inputs.set(use.slot, random.uniform(use.slot, -reach, reach));
        }
        return inputs;
    }

private:
    static TensorUse use_of_region(const Region& region) {
        const auto kind = region.is_input() ? TensorSlot::Kind::input : TensorSlot::Kind::output;
        const TensorSlot slot{region.name, region.name, "", kind, region.dtype};
        if (region.dtype) return {slot, region.dimensions, *region.dtype, region.format};
        return {slot, {region.shape.batches, region.shape.rows, region.shape.row_bytes}, DType::int8, region.format};
    }

    TensorUse first_contents_of(const Region& region) {
        TensorUse use = use_of_region(region);
        use.slot.name = input_names_.emplace_back(region.name + " at the start");
        use.slot.kind = TensorSlot::Kind::input;
        return use;
    }

    /// Finds how much of each buffer the program uses, and how many products its main launch makes.
    void survey() {
        const CheckedProgram checked(soc, program_);
        for (const Launch& launch : checked.launches()) {
            for (Count group = 0; group < launch.groups; ++group) {
                for (std::size_t member = 0; member < launch.members.size(); ++member)
                    survey(checked.open(launch, group, member), &launch == &program_.launches[program_.main_launch]);
            }
        }
    }

    void survey(CheckedStream stream, bool is_main) {
        for (; const Instruction* instruction = stream.peek(); stream.advance()) {
            if (const auto* mmad = std::get_if<Mmad>(instruction); mmad != nullptr && is_main)
                macs_ += static_cast<double>(mmad->m * mmad->n * mmad->k);
            if (value_caveat.empty()) value_caveat = why_inexact(*instruction);
            for_each_access(*instruction, [this](const Access& access) {
                if (access.start.space == Space::gm) return;
                Bytes& reached = reached_[static_cast<std::size_t>(access.start.space)];
                reached = std::max(reached, access.end());
            });
        }
    }

    Program program_;
    std::string title_;
    std::deque<std::string> input_names_;
    double macs_ = 0;
    std::array<Bytes, local_space_count> reached_{};
};

Shape without_ones(Shape shape) {
    std::erase(shape, 1);
    return shape;
}

Tensor as_declared(const TensorUse& use, Tensor tensor) {
    if (use.dtype == DType::int4) tensor = as_int4(tensor, use.slot.api_name);
    const bool same_type =
        tensor.dtype == use.dtype || (holds_scale_words(tensor.dtype) && holds_scale_words(use.dtype));
    const bool plain = without_ones(tensor.shape) == without_ones(use.shape);
    const bool blocked =
        !plain && use.format == Format::nz && without_ones(tensor.shape) == without_ones(use.storage_shape());
    if (!same_type || (!plain && !blocked)) {
        throw InputError("{} is declared as {} {}, but the tensor given is {} {}", use.slot.api_name,
                         name_of(use.dtype), shape_text(use.shape), name_of(tensor.dtype), shape_text(tensor.shape));
    }
    tensor.shape = use.shape;
    if (blocked) tensor.format = Format::nz;
    return in_format(tensor, use.format);
}

}  // namespace

SharedPlan plan_of_program(Soc soc, Program program, std::string title) {
    return std::make_shared<const ProgramPlan>(std::move(soc), std::move(program), std::move(title));
}

SharedPlan read_program(const std::filesystem::path& file, Request request) {
    ParsedProgram parsed = parse_program(read_text_file(file, longest_program_text));
    const bool chose_soc = request.soc && request.sources["soc"] != Source::variable;
    if (!chose_soc && !parsed.soc.empty()) request.soc = parsed.soc;
    return plan_of_program(soc_of(request), std::move(parsed.program), file.filename().string());
}

std::string program_text(const Plan& plan) {
    Program program = plan.program();
    for (const TensorUse& use : plan.uses) {
        const auto region = std::ranges::find(program.regions, use.slot.api_name, &Region::name);
        if (region == program.regions.end() || region->dtype) continue;
        region->dtype = use.dtype;
        region->dimensions = use.shape;
    }
    return program_text(plan.soc, program, plan.summary().title);
}

const TensorUse& named_tensor(const Plan& plan, std::string_view name, TensorSlot::Kind kind) {
    std::vector<std::string_view> names;
    for (const TensorUse& use : plan.uses) {
        if (use.slot.kind != kind) continue;
        if (use.slot.api_name == name) return use;
        names.push_back(use.slot.api_name);
    }
    throw InputError("the program has no {0} '{1:.60}'; its {0}s are: {2}",
                     kind == TensorSlot::Kind::input ? "input" : "output", name, fmt::join(names, ", "));
}

LoadedPlan with_inputs(SharedPlan plan, const Tensors& inputs) {
    Tensors loaded;
    for (const auto& [name, tensor] : inputs) {
        const TensorUse& use = named_tensor(*plan, name, TensorSlot::Kind::input);
        loaded.set(use.slot, as_declared(use, tensor));
    }
    for (const TensorUse& use : plan->uses) {
        if (!use.slot.is_output() && !loaded.contains(use.slot))
            throw InputError("the program also needs its input {}: {} {}", use.slot.api_name, name_of(use.dtype),
                             shape_text(use.shape));
    }
    return {std::move(plan), std::move(loaded)};
}

LoadedPlan with_input_files(SharedPlan plan, const ByName<std::filesystem::path>& files) {
    Tensors inputs;
    for (const auto& [name, file] : files) {
        const TensorUse& use = named_tensor(*plan, name, TensorSlot::Kind::input);
        auto [tensor, kind] = read_tensor_file(file, use.dtype);
        if (kind == TensorFile::Kind::blocked && use.format != Format::nz)
            throw InputError("{}: its header says that it is NZ, but {} is declared as plain rows", file.string(),
                             name);
        if (kind == TensorFile::Kind::blocked)
            tensor = {{std::ssize(tensor.bytes)}, DType::int8, tensor.bytes, tensor.owner};
        if (kind != TensorFile::Kind::plain) {
            // Raw bytes are taken as they lie on the device.
            tensor = interpret_raw(file, tensor, use.dtype, {use.storage_shape()});
            tensor.format = use.format;
        }
        inputs.set(name, std::move(tensor));
    }
    return with_inputs(std::move(plan), inputs);
}

}  // namespace cubesim
