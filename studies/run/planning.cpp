#include "studies/run/planning.hpp"

#include "base/files/tensor_file.hpp"
#include "model/check/hazard_check.hpp"
#include "model/text/listing.hpp"

namespace cubesim {
namespace {

/// A flag that is off, like a type that is "none", asks for nothing.
bool is_stated(const Value& value) { return value != Value() && value != Value(false); }

void require_agreement(const Operator& op, const Values& stated, const Values& found) {
    for (const auto& [name, value] : stated) {
        if (is_stated(value) && found[name] != value && !op.is_equivalent(name, stated, found))
            throw InputError("--{} disagrees with the tensors, where it is {}", option_name(name),
                             to_text(found[name]));
    }
}

}  // namespace

void require_own_fields(const Request& request) {
    for (const auto& [name, value] : request.call) {
        if (is_stated(value) && std::ranges::count(request.op->fields(), name, &Field::name) == 0)
            throw InputError("{} takes no --{}: is --op missing or wrong?", request.op->name(), option_name(name));
    }
    if (!request.tile.empty() && request.op->tiling_fields().empty())
        throw InputError("the tiling of {} cannot be changed, so it takes no --tile", request.op->name());
}

SharedPlan make_plan(const Request& request) { return make_plan(request, platform_of(request)); }

SharedPlan make_plan(const Request& request, const Platform& platform) {
    require_own_fields(request);
    return request.op->plan(platform, request.op->call_from_fields(request.call), request.tile);
}

Tensors LoadedPlan::compute(const ValueOptions& options) const {
    Tensors outputs = plan->allocate_outputs();
    Tensors all = inputs;
    for (const auto& [name, tensor] : outputs) all.set(name, tensor);
    plan->compute(all, options);
    return outputs;
}

std::vector<std::string> LoadedPlan::warnings() const {
    std::vector<std::string> all = plan->mistakes;
    std::ranges::copy(plan->warnings, std::back_inserter(all));
    if (!inputs.empty()) std::ranges::move(plan->input_warnings(inputs), std::back_inserter(all));
    return all;
}

LoadedPlan load_plan(const Request& request, Tensors inputs) {
    require_own_fields(request);
    const Operator& op = *request.op;
    Values fields = request.call;
    op.complete_inputs(fields, inputs);
    SharedPlan plan = op.plan(platform_of(request), op.call_from_tensors(fields, inputs), request.tile);
    require_agreement(op, fields, plan->fields());
    return {std::move(plan), std::move(inputs)};
}

Tensors read_inputs(const ByName<std::filesystem::path>& files, const Request& request) {
    Tensors inputs;
    ByName<RawTensor> raw;
    for (const TensorSlot& slot : request.op->slots()) {
        if (!files.contains(slot)) continue;
        auto [tensor, kind] = read_tensor_file(files[slot], slot.bits_of);
        if (kind == TensorFile::Kind::blocked && !slot.bits_of) {
            throw InputError("{}: its header says that it is NZ, but --{} takes plain rows; NZ weights go to --x2-nz",
                             files[slot].string(), option_name(slot.name));
        }
        if (kind == TensorFile::Kind::raw) {
            raw.set(slot, {std::move(tensor), files[slot].string()});
        } else {
            inputs.set(slot, std::move(tensor));
        }
    }
    if (!raw.empty()) request.op->add_raw(request.call, raw, inputs);
    return inputs;
}

LoadedPlan with_random_inputs(SharedPlan plan, std::uint64_t seed) {
    Tensors inputs = plan->random_inputs(seed);
    plan->convert_inputs_to_nz(inputs);
    return {std::move(plan), std::move(inputs)};
}

std::vector<std::string> check_hazards(const Plan& plan) { return check_program(plan.soc, plan.program()); }

void list_instructions(const Plan& plan, Count core, const std::function<void(std::string_view)>& print) {
    const Program program = plan.program();
    const Launch& launch = program.launches[program.main_launch];
    if (core < 0 || core >= launch.groups)
        throw InputError("this tiling uses cores 0 to {}, not core {}", launch.groups - 1, core);
    for (std::size_t member = 0; member < launch.members.size(); ++member) {
        print(launch.core_name(core, member) + ":");
        list_stream(launch.stream(core, member), program.regions, print);
    }
}

}  // namespace cubesim
