#include "frontends/cli/command.hpp"
#include "frontends/cli/model_summary.hpp"
#include "frontends/cli/serving_options.hpp"
#include "studies/sweep/points.hpp"

namespace cubesim::cli {
namespace {

void declare_model(Arguments& arguments) {
    arguments.accept({Topic::chip, Topic::timing});
    arguments.accept("tokens", "LIST",
                     "tokens in a step on one data-parallel rank, as 1,8,32 or 16:512:16 or 1:4096:x2");
    arguments.accept("tp", "LIST", "tensor-parallel sizes; 1 by default");
    arguments.accept("dp", "LIST", "data-parallel sizes; 1 by default");
    accept_serving(arguments);
    arguments.accept("scheme", "NAME", "W8A8 or W8A8_DYNAMIC for every projection, in place of the checkpoint's");
    arguments.accept("decode-only", "", "the instance runs no prompts, so W8A8_MIX is static");
    arguments.accept("group-sizes", "LIST", "real rows for each of a rank's routed experts");
    arguments.accept("largest-graph", "N", "the most tokens that a captured graph holds; 512 by default");
    arguments.accept("graphs", "N", "recommend at most this many capture sizes; 8 by default");
    arguments.accept("no-timing", "", "only list and validate the launches");
    arguments.accept("tune", "", "find each layer's best padding, split of m or bank entry");
    arguments.accept("emit-bank", "FILE", "tune, and add the entries for all layers to this knowledge bank");
    arguments.accept("effort", "X", "simulate X times as much when tuning; 1 by default");
    accept_workers(arguments);
}

/// Lists and ranges, from every use of the option.
std::vector<Elements> sizes_from(const Arguments& arguments, const std::string& option,
                                 std::vector<Elements> otherwise = {}) {
    if (!arguments.has(option)) return otherwise;
    std::vector<Elements> sizes;
    for (const std::string& list : arguments.all(option)) {
        for (const std::string& size : expand_values(list, ',', option)) sizes.push_back(parse_size(size, option));
    }
    return sizes;
}

std::vector<Platform> platforms_from(const Arguments& arguments, Request request) {
    if (!arguments.has("soc")) return {platform_of(request)};
    std::vector<Platform> platforms;
    for (const std::string& list : arguments.all("soc")) {
        for (const std::string_view soc : split(list, ',')) {
            request.soc = soc;
            platforms.push_back(platform_of(request));
        }
    }
    return platforms;
}

ModelOptions model_options_from(const Arguments& arguments) {
    const Request request = arguments.request();
    ModelOptions options{.platforms = platforms_from(arguments, request),
                         .tp = sizes_from(arguments, "tp", {1}),
                         .dp = sizes_from(arguments, "dp", {1}),
                         .expert_parallel = arguments.has("expert-parallel"),
                         .dtype = chosen_dtype(arguments),
                         .nd_weights = arguments.has("nd-weights"),
                         .decode_only = arguments.has("decode-only"),
                         .group_sizes = sizes_from(arguments, "group-sizes"),
                         .timing = arguments.has("no-timing") ? std::nullopt : std::optional(request.timing)};
    options.tokens = sizes_from(arguments, "tokens", options.tokens);
    options.largest_graph = arguments.integer("largest-graph").value_or(options.largest_graph);
    options.most_graphs = arguments.integer("graphs").value_or(options.most_graphs);
    options.tune = arguments.has("tune");
    options.effort = arguments.number("effort").value_or(options.effort);
    options.emit_bank = arguments.text("emit-bank");
    if (arguments.has("scheme")) options.scheme = parse_int8_scheme(arguments.text("scheme"));
    return options;
}

Exit do_model(const Arguments& arguments) {
    const std::vector<std::string> path = arguments.words(1);
    if (path.empty()) throw InputError("give a config.json or its folder: cubesim model PATH");
    check_outputs(arguments, {"emit-bank"}, {path.front(), path.front() + "/config.json"});
    const ModelTimes times = time_model(path.front(), model_options_from(arguments), WatchedWorkers(arguments));
    show(arguments, times, model_document, print_model);
    return Exit::done;
}

}  // namespace

const Command model_command{
    "model", "list and time the int8 launches of a whole model's step",
    "  cubesim model Qwen3-32B --tp 4 --tokens 1,16,256,2048\n"
    "  cubesim model config.json --soc 910B4,910_9382 --tp 2,4,8\n"
    "  cubesim model DeepSeek-V3 --soc 910_9382 --tp 4 --dp 8 --expert-parallel --tokens 16:512:16",
    declare_model, do_model};

}  // namespace cubesim::cli
