#include "frontends/cli/command.hpp"
#include "frontends/cli/model_summary.hpp"

namespace cubesim::cli {
namespace {

void declare_model(Arguments& arguments) { arguments.accept(study_named("model")); }

ModelOptions model_options_from(const Arguments& arguments) {
    Fields given = arguments.fields();
    std::erase_if(given, [](const auto& field) { return field.first == "soc"; });
    for (const std::string& list : arguments.all("soc")) {
        for (const std::string_view soc : split(list, ',')) given.emplace_back("soc", soc);
    }
    ModelOptions options;
    read_options(given, options);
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
