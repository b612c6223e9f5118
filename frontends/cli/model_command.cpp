#include <algorithm>
#include <map>
#include <set>

#include "frontends/cli/command.hpp"
#include "studies/model/model.hpp"

namespace cubesim::cli {
namespace {

/// The steps that get a column: all of a few, or the first, the last and some evenly between.
std::vector<std::size_t> steps_in_columns(std::size_t steps) {
    constexpr std::size_t maximum = 6;
    std::vector<std::size_t> shown(std::min(steps, maximum));
    for (std::size_t column = 1; column < shown.size(); ++column)
        shown[column] = column * (steps - 1) / (shown.size() - 1);
    return shown;
}

/// A plus marks a total that lacks a launch.
std::string milliseconds_text(const ModelStep& step) {
    return fmt::format("{:.2f}{}", step.total_us / 1e3, step.complete ? "" : "+");
}

void print_launches(const Deployment& deployment, bool timed) {
    const std::vector<std::size_t> shown = steps_in_columns(deployment.steps.size());
    Table rows{{"Launch", "Operator", "Scheme", "k", "n", "Groups", "Count"}};
    const std::size_t labels = rows.front().size();
    for (std::size_t column = 0; column < shown.size(); ++column) {
        const ModelStep& step = deployment.steps[shown[column]];
        rows.front().push_back(fmt::format("{} tok", step.tokens));
        // A launch that only some steps have goes after the one that it follows there.
        auto row = rows.begin();
        for (const ModelLaunch& launch : step.launches) {
            std::vector<std::string> cells{
                launch.name,
                fmt::format("{}{}", launch.call.op, launch.stands_in_for.empty() ? "" : " *"),
                launch.scheme,
                fmt::to_string(launch.k),
                launch.n ? fmt::to_string(*launch.n) : "",
                launch.group_sizes.empty() ? "" : fmt::to_string(launch.group_sizes.size()),
                fmt::to_string(launch.count)};
            const auto known = std::find_if(row + 1, rows.end(), [&](const auto& other) {
                return std::equal(cells.begin(), cells.end(), other.begin());
            });
            cells.resize(labels + shown.size());
            row = known != rows.end() ? known : rows.insert(row + 1, cells);
            (*row)[labels + column] = !launch.time.error.empty() ? "-"
                                      : timed                    ? fmt::format("{:.1f}", launch.time.duration_us)
                                                                 : fmt::to_string(launch.m);
        }
    }
    fmt::print("\n{} of one launch, by the tokens in a step:\n", timed ? "Microseconds" : "Rows");
    print_table(rows);
}

void print_totals(const Deployment& deployment) {
    Table rows{{"Tokens", "ms", "Interval", "us a token", ""}};
    for (const ModelStep& step : deployment.steps) {
        rows.push_back({fmt::to_string(step.tokens), milliseconds_text(step),
                        fmt::format("{:.2f} to {:.2f}", step.interval.low_us / 1e3, step.interval.high_us / 1e3),
                        fmt::format("{:.1f}", step.total_us / step.tokens),
                        step.cliff.empty() ? "" : "cliff: " + step.cliff});
    }
    fmt::print("\nAll int8 launches of a step:\n");
    print_table(rows);
}

std::string_view verdict_on(const Deployment& deployment) {
    if (!deployment.error.empty()) return "does not load";
    if (!deployment.fits()) return "does not fit";
    return deployment.leaves_room() ? "" : "barely fits";
}

void print_comparison(const ModelTimes& model) {
    const Deployment& first = model.first_to_load();
    const std::vector<std::size_t> shown = steps_in_columns(model.timed ? first.steps.size() : 0);
    Table rows{{"Chip", "Scheme", "tp", "dp", "ep", "Weights, GB", "Memory, GB", "KV tokens"}};
    for (const std::size_t step : shown) rows.front().push_back(fmt::format("{} tok", first.steps[step].tokens));
    rows.front().emplace_back();
    for (const Deployment& deployment : model.deployments) {
        const Parallelism& parallel = deployment.parallel;
        std::vector<std::string> row{text_of(deployment.soc), deployment.scheme, fmt::to_string(parallel.tp),
                                     fmt::to_string(parallel.dp), fmt::to_string(parallel.ep())};
        if (deployment.error.empty()) {
            row.push_back(fmt::format("{:.1f}", deployment.inventory.weight_bytes / 1e9));
            row.push_back(fmt::format("{:.1f}", deployment.memory_bytes / 1e9));
            row.push_back(fmt::to_string(deployment.kv_cache.tokens));
            for (const std::size_t step : shown) row.push_back(milliseconds_text(deployment.steps[step]));
        }
        row.resize(rows.front().size());
        row.back() = verdict_on(deployment);
        rows.push_back(std::move(row));
    }
    if (first.scheme.empty()) {
        for (std::vector<std::string>& row : rows) row.erase(row.begin() + 1);
    }
    fmt::print("\nOne rank's weights, and the milliseconds of all int8 launches by the tokens in a step:\n");
    print_table(rows);
}

void print_memory(const Deployment& deployment) {
    const Inventory& inventory = deployment.inventory;
    print_line("Weights", "{:.1f} GB on each rank, of the chip's {:.1f} GB{}", inventory.weight_bytes / 1e9,
               deployment.memory_bytes / 1e9,
               inventory.expert_bytes > 0 ? fmt::format("; {:.0f} bytes for each expert", inventory.expert_bytes) : "");
    const KvCache& cache = deployment.kv_cache;
    print_line("KV cache", "at most {} tokens, which is {} requests of {}", cache.tokens, cache.tokens / cache.context,
               cache.context);
}

void print_remedies(const Deployment& deployment) {
    Table rows{{"Tokens", "Launch", "us", "Tuned", "Saves", "How"}};
    for (const ModelStep& step : deployment.steps) {
        const auto add = [&](const std::string& name, double us, double tuned_us, const std::string& how) {
            rows.push_back({fmt::to_string(step.tokens), name, fmt::format("{:.1f}", us),
                            fmt::format("{:.1f}", tuned_us), fmt::format("{:.1f}%", 100 * (1 - tuned_us / us)), how});
        };
        for (const ModelLaunch& launch : step.launches) {
            if (launch.has_remedy())
                add(launch.name, launch.time.duration_us, launch.remedy.duration_us, launch.remedy.text());
        }
        if (step.tuned_total_us < step.total_us) add("whole step", step.total_us, step.tuned_total_us, "");
    }
    fmt::print("\nTuning on {}{}\n", text_of(deployment.title()),
               rows.size() > 1 ? ":" : " finds no padding, split or bank entry that gains 1%.");
    if (rows.size() > 1) print_table(rows);
}

void print_bank(const ModelTimes& model) {
    if (model.bank_entries.empty()) return;
    if (model.bank_file.empty())
        return print_line("Bank", "{} entries would help; --emit-bank FILE writes them", model.bank_entries.size());
    print_line("Bank", "wrote {} entries to {}; CANN reads it as {}", model.bank_entries.size(),
               text_of(model.bank_file.string()), text_of(model.bank_place));
}

/// `where` names the deployment if there are several.
void print_advice(const Deployment& deployment, const std::string& where) {
    std::vector<Elements> cliffs;
    for (const ModelStep& step : deployment.steps) {
        if (!step.cliff.empty()) cliffs.push_back(step.tokens);
    }
    if (!cliffs.empty()) print_line("Cliffs", "{}at {} tokens", where, fmt::join(cliffs, ", "));
    // To capture every one of a few token counts is no advice worth a line for each deployment.
    constexpr double min_shown_pct = 0.05;
    const auto& capture = deployment.capture;
    if (capture && (where.empty() || std::abs(capture->mean_padding_pct) >= min_shown_pct)) {
        print_line("Capture", "{}{}: padding up to these adds {:.1f}% on average and {:.1f}% at most", where,
                   fmt::join(capture->sizes, ","), std::max(0.0, capture->mean_padding_pct),
                   capture->worst_padding_pct);
    }
}

void print_stand_ins(const ModelTimes& model) {
    std::map<std::string, std::set<std::string>> launches_by_kernel;
    for (const Deployment& deployment : model.deployments) {
        for (const ModelStep& step : deployment.steps) {
            for (const ModelLaunch& launch : step.launches) {
                if (!launch.stands_in_for.empty())
                    launches_by_kernel[launch.stands_in_for].insert(
                        fmt::format("{}'s {}", launch.name, launch.call.op));
            }
        }
    }
    for (const auto& [kernel, launches] : launches_by_kernel)
        print_line("Stand-in *", "for the fused kernel {}: {}", kernel, fmt::join(launches, ", "));
}

/// One deployment launch by launch, or several side by side.
void print_model(const ModelTimes& model) {
    const Deployment& first = model.first_to_load();
    const bool compares = model.deployments.size() > 1;
    fmt::print("{} ({}, {} layers){}\n", text_of(model.name), model.model_type, model.layers,
               compares ? "" : fmt::format(" on {}, {}", text_of(first.title()), name_of(first.dtype)));
    std::set<std::string> origins;
    for (const Deployment& deployment : model.deployments) {
        if (deployment.error.empty() && origins.insert(deployment.inventory.schemes_from).second)
            print_line("Schemes", "{}", deployment.inventory.schemes_from);
    }
    if (compares) {
        print_comparison(model);
    } else {
        print_memory(first);
        print_launches(first, model.timed);
        if (model.timed) print_totals(first);
    }
    for (const Deployment& deployment : model.deployments) {
        if (model.tuned && deployment.error.empty()) print_remedies(deployment);
    }
    fmt::print("\n");
    print_bank(model);
    for (const Deployment& deployment : model.deployments)
        print_advice(deployment, compares ? text_of(deployment.title()) + ": " : "");
    print_line("Left out", "{}", text_of(fmt::to_string(fmt::join(model.left_out, ", "))));
    print_stand_ins(model);
    for (const std::string& note : model.notes) print_line("Note", "{}", text_of(note));
}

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
    "  cubesim model Kimi-K2 --tp 16 --expert-parallel --scheme W8A8_DYNAMIC,W4A8_DYNAMIC\n"
    "  cubesim model DeepSeek-V3 --soc 910_9382 --tp 4 --dp 8 --expert-parallel --tokens 16:512:16",
    declare_model, do_model};

}  // namespace cubesim::cli
