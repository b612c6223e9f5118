#include "studies/study_options.hpp"

#include <algorithm>

#include "base/files/output_files.hpp"
#include "base/text.hpp"
#include "studies/audit/audit.hpp"
#include "studies/model/model.hpp"
#include "studies/sweep/points.hpp"
#include "studies/tune/tune.hpp"

namespace cubesim {
namespace {

constexpr std::string_view list_placeholder = "LIST";

std::vector<Elements> parse_size_list(std::string_view list, std::string_view what) {
    std::vector<Elements> sizes;
    if (list.empty()) return sizes;
    for (const std::string& size : expand_values(list, ',', what)) sizes.push_back(parse_size(size, what));
    return sizes;
}

std::filesystem::path parse_file_name(std::string_view text, std::string_view what) {
    if (text.empty()) throw InputError("{}: a path must not be empty", what);
    return text;
}

#define OPTION(name, placeholder, member, parsed, help) \
    {{name, placeholder, help}, [](auto& options, std::string_view text) { options.member = parsed; }}
#define FLAG(name, member, help) OPTION(name, "", member, parse_flag(text, name), help)
#define COUNT(name, member, help) OPTION(name, "N", member, parse_integer(text, option_name(name)), help)
#define SIZES(name, member, help) OPTION(name, list_placeholder, member, parse_size_list(text, option_name(name)), help)
#define EFFORT \
    OPTION("effort", "X", effort, parse_number(text, "effort"), "simulate X times as much when tuning; 1 by default")
#define EMIT_BANK(help) OPTION("emit_bank", "FILE", emit_bank, parse_file_name(text, "emit_bank"), help)
#define SERVING(expert_parallel)                                                                      \
    FLAG("expert_parallel", expert_parallel, "each of the tp x dp ranks has its own routed experts"), \
        OPTION("dtype", "TYPE", dtype, parse_dtype(text),                                             \
               "bfloat16 or float16; by default the model's own, and float16 on the 310P"),           \
        FLAG("nd_weights", nd_weights, "weights stay ND, as with VLLM_ASCEND_ENABLE_NZ=0")

std::vector<Option<TuneOptions>> own_tune_options() {
    return {EMIT_BANK("search only what a knowledge bank can give, and add the winner to this one"), EFFORT};
}

std::vector<Option<AuditOptions>> own_audit_options() {
    return {
        COUNT("tp", parallel.tp, "the tensor-parallel size; 1 by default"),
        COUNT("dp", parallel.dp, "the data-parallel size; 1 by default"),
        SERVING(parallel.expert_parallel),
        FLAG("read_weights", reads_weights,
             "also read the weights, for exact bounds on overflow and to check quant_bias and scale_bias"),
    };
}

std::vector<Option<ModelOptions>> own_model_options() {
    return {
        SIZES("tokens", tokens, "tokens in a step on one data-parallel rank, as 1,8,32 or 16:512:16 or 1:4096:x2"),
        SIZES("tp", tp, "tensor-parallel sizes; 1 by default"),
        SIZES("dp", dp, "data-parallel sizes; 1 by default"),
        SERVING(expert_parallel),
        OPTION("scheme", "NAMES", schemes, parse_schemes(text),
               "W8A8, W8A8_DYNAMIC, W4A8_DYNAMIC or W4A4_DYNAMIC in place of the checkpoint's; several are compared"),
        FLAG("eager", eager, "the model is not compiled, as with --enforce-eager, so no norm is fused"),
        FLAG("eplb", eplb, "expert load balancing is on, so each routed expert is a tensor of its own"),
        COUNT("redundant_experts", redundant_experts, "copies of experts that load balancing adds; implies --eplb"),
        FLAG("unfused_experts", unfused_experts, "as with fusion_ops_gmmswigluquant off"),
        COUNT("speculative_tokens", speculative_tokens, "run the speculative (MTP) layer so many times in each step"),
        COUNT("context", context, "the tokens of each request in the KV cache; 8192 by default"),
        OPTION("memory_utilization", "X", memory_utilization, parse_number(text, "memory-utilization"),
               "the share of the memory that vLLM takes; 0.92 by default"),
        FLAG("decode_only", decode_only, "the instance runs no prompts, so W8A8_MIX is static"),
        SIZES("group_sizes", group_sizes, "real rows for each of a rank's routed experts"),
        COUNT("largest_graph", largest_graph, "the most tokens that a captured graph holds; 512 by default"),
        COUNT("graphs", max_graphs, "recommend at most this many capture sizes; 8 by default"),
        OPTION("no_timing", "", timing, parse_flag(text, "no_timing") ? std::nullopt : std::optional(TimingOptions{}),
               "only list and validate the launches"),
        FLAG("tune", tune, "find each layer's best padding, split of m or bank entry"),
        EMIT_BANK("tune, and add the entries for all layers to this knowledge bank"),
        EFFORT,
    };
}

#undef OPTION
#undef FLAG
#undef COUNT
#undef SIZES
#undef EFFORT
#undef EMIT_BANK
#undef SERVING

template <class Target>
std::vector<OptionText> option_texts(const std::vector<Option<Target>>& table) {
    return {table.begin(), table.end()};
}

/// Takes the table's options out of `given`. A list that is given again grows, and anything else is replaced.
template <class Target>
void take_options(Fields& given, const std::vector<Option<Target>>& table, Target& target) {
    for (const Option<Target>& option : table) {
        std::optional<std::string> text;
        for (const auto& [name, value] : given) {
            if (name == option.name) text = text && option.value == list_placeholder ? *text + "," + value : value;
        }
        if (text) option.set(target, *text);
        std::erase_if(given, [&](const auto& field) { return field.first == option.name; });
    }
}

}  // namespace

std::span<const Study> studies() {
    using enum Topic;
    static const std::vector<Study> all{
        {"device", {chip, software, tile, timing, threads, values, trace}},
        {"call", {chip, software, problem, tile, timing, threads, values}},
        {"run", {chip, software, problem, tile, timing, threads, values, trace}},
        {"program", {timing, trace}},
        {"correlate", {chip, software, timing, threads}},
        {"tune", {chip, software, problem, timing, threads}, option_texts(own_tune_options())},
        {"audit", {chip, software}, option_texts(own_audit_options())},
        {"model", {chip, software, timing, threads}, option_texts(own_model_options())},
    };
    return all;
}

const Study& study_named(std::string_view name) {
    const std::span<const Study> all = studies();
    const auto found = std::ranges::find(all, name, &Study::name);
    if (found == all.end()) throw InputError("there is no study '{:.60}'", name);
    return *found;
}

std::vector<OptionText> Study::options() const {
    std::vector<OptionText> all = own;
    for (const RequestField& field : request_fields()) {
        if (std::ranges::count(topics, field.topic) > 0) all.push_back(field);
    }
    return all;
}

Request request_for_study(std::string_view name, const Fields& given) {
    return request_from(given, study_named(name).topics);
}

Request read_options(Fields given, TuneOptions& options) {
    take_options(given, own_tune_options(), options);
    const auto is_range = [](const auto& field) {
        return field.first == "m" && field.second.find_first_of(",:") != std::string::npos;
    };
    for (const auto& field : given) {
        if (field.first == "m") options.sizes = parse_size_list(is_range(field) ? field.second : "", "m");
    }
    std::erase_if(given, is_range);
    return request_for_study("tune", given);
}

Request read_options(Fields given, AuditOptions& options) {
    take_options(given, own_audit_options(), options);
    return request_for_study("audit", given);
}

/// Each `soc` that is given is one more chip to compare.
Request read_options(Fields given, ModelOptions& options) {
    take_options(given, own_model_options(), options);
    Request request = request_for_study("model", given);
    for (const auto& [name, soc] : given) {
        if (name != "soc") continue;
        request.soc = soc;
        require_writable({options.emit_bank}, input_files(request));
        options.platforms.push_back(platform_of(request));
    }
    if (options.platforms.empty()) options.platforms.push_back(platform_of(request));
    if (options.timing) options.timing = request.timing;
    require_writable({options.emit_bank}, input_files(request));
    return request;
}

}  // namespace cubesim
