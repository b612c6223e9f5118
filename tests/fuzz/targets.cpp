#include "tests/fuzz/targets.hpp"

#include <map>
#include <sstream>

#include "base/files/atb_dump.hpp"
#include "base/files/npy.hpp"
#include "base/files/safetensors.hpp"
#include "base/text.hpp"
#include "kernels/quant_matmul/choose_tiling.hpp"
#include "kernels/quant_matmul/matmul_plan.hpp"
#include "kernels/quant_matmul/tilers/bank.hpp"
#include "model/text/program_text.hpp"
#include "studies/correlate/chips.hpp"
#include "studies/correlate/measured_call.hpp"
#include "studies/exec/program_plan.hpp"
#include "studies/model/inventory.hpp"
#include "studies/run/planning.hpp"
#include "studies/scale.hpp"
#include "studies/sweep/points.hpp"

namespace cubesim::test {
namespace {

using Text = std::string_view;

/// Whatever is accepted must also run.
void exercise(const Plan& plan) {
    const auto is_large = [](const TensorUse& use) { return element_count(use.shape) > 50'000; };
    if (plan.summary().macs > 2e6 || std::ranges::any_of(plan.uses, is_large)) return;
    check_hazards(plan);
    simulate_timing(plan);
}

template <class Parse>
void parse_tensor(Text text, Parse parse) {
    std::string copy(text);
    const Tensor tensor = parse(Tensor{{}, DType::int8, std::as_writable_bytes(std::span(copy))});
    tensor.bits(element_count(tensor.shape) - 1);
}

/// A ProgramError is a refusal here, since the program is the input.
void parse_program_text(Text text) {
    try {
        const ParsedProgram parsed = parse_program(std::string(text));
        const SharedPlan plan =
            plan_of_program(builtin_soc(parsed.soc.empty() ? default_soc_name : parsed.soc), parsed.program, "fuzz");
        if (std::ranges::any_of(parsed.program.regions, [](const Region& region) { return region.bytes() > mib; }))
            return;
        simulate_timing(*plan);
        check_hazards(*plan);
        with_random_inputs(plan, 1).compute({.threads = 1});
    } catch (const ProgramError& error) {
        if (error.lines.empty()) throw;
    }
}

void parse_array(Text text) {
    parse_tensor(text, [](const Tensor& file) { return parse_npy(file); });
}

void parse_atb(Text text) {
    parse_tensor(text, [](const Tensor& file) { return parse_atb_dump(file).tensor; });
}

/// Every tensor must lie inside the file.
void parse_safetensors(Text text) {
    for (const SafetensorsEntry& entry : parse_safetensors_header(text, std::ssize(text))) {
        if (entry.size > 0) std::ignore = text.at(entry.offset + entry.size - 1);
    }
}

void parse_profile(Text text) {
    static const Platform platform{load_soc("910B3")};
    std::istringstream input{std::string(text)};
    const Profile profile = read_profile(input, interest_in(nullptr));
    for (const Measurement& measured : profile.measurements)
        make_plan(request_for(measured.what, platform.soc, {}), platform);
    infer_chip(profile.clues);
}

void parse_description(Text text) {
    const Platform platform{parse_soc(text, "fuzz"), Values().set(quant_matmul::allow_cann9, true)};
    for (const Problem& problem :
         {Problem{.m = 40, .k = 100, .n = 70, .transpose_x2 = true, .bias_dtype = DType::int32},
          Problem{.m = 3000, .k = 4096, .n = 5000, .x2_scale_dtype = DType::float32, .per_token = true}}) {
        exercise(plan_matmul(platform, call_from_problem(problem)));
    }
}

void parse_bank(Text text) {
    static const Soc soc = load_soc("910B3");
    Platform platform{soc};
    const auto bank = std::make_shared<Bank>();
    bank->add_text(text, "fuzz");
    use_bank(platform, bank);
    exercise(plan_matmul(platform, call_from_problem({.m = 16, .k = 256, .n = 256})));
}

/// A field and its value on each line.
SweepPoint fields_in(Text text) {
    SweepPoint fields;
    for (const Text line : split(text, '\n')) {
        const std::size_t space = std::min(line.find(' '), line.size());
        fields.emplace_back(line.substr(0, space), trimmed(line.substr(space)));
    }
    return fields;
}

void parse_options(Text text) {
    Request request;
    for (const auto& [name, value] : fields_in(text))
        name == "word" ? static_cast<void>(parse_scale_word(value)) : set_field(request, name, value);
    request.software.erase(quant_matmul::bank.name);  // a fuzzer must not choose files to open
    if (request.soc) request.soc = builtin_soc(*request.soc).name;
    exercise(*make_plan(request));
}

void parse_config(Text text) {
    static const Platform platform{load_soc("910B3")};
    const StoredJson config = parse_json_object(std::string(text));
    inventory_of({"fuzz", parse_model_config(config), dtype_in_config(config), read_description("", config, "fuzz")},
                 {2, 2, true}, platform, {});
}

void parse_sweep(Text text) { expand_sweep(fields_in(text)); }

}  // namespace

void parse_as(Text target, Text bytes) {
    static const std::map<Text, void (*)(Text)> targets{{"npy", parse_array},
                                                        {"atb", parse_atb},
                                                        {"safetensors", parse_safetensors},
                                                        {"profile", parse_profile},
                                                        {"soc", parse_description},
                                                        {"bank", parse_bank},
                                                        {"program", parse_program_text},
                                                        {"options", parse_options},
                                                        {"config", parse_config},
                                                        {"sweep", parse_sweep}};
    try {
        targets.at(target)(bytes);
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): a refusal is a good answer
    }
}

}  // namespace cubesim::test
