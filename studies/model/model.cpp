#include "studies/model/model.hpp"

#include <algorithm>
#include <map>

#include "base/interrupt.hpp"
#include "kernels/quant_matmul/tilers/bank.hpp"

namespace cubesim {
namespace {

constexpr std::size_t max_model_steps = 4096;  // over all deployments
constexpr Elements max_step_tokens = 1 << 20;
constexpr Count max_captured_graphs = 64;
constexpr Count max_redundant_experts = 4096;
constexpr Count max_speculative_tokens = 64;

void require_valid_options(const ModelOptions& options, const ModelConfig& config) {
    const double steps = 1.0 * options.platforms.size() * std::max<std::size_t>(options.schemes.size(), 1) *
                         options.tp.size() * options.dp.size() * options.tokens.size();
    if (steps == 0) throw InputError("soc, tp, dp and tokens each need at least one value");
    if (steps > max_model_steps)
        throw InputError("there are {:.0f} combinations of soc, scheme, tp, dp and tokens, and the limit is {}", steps,
                         max_model_steps);
    for (const Elements tokens : options.tokens) {
        if (tokens < 1 || tokens > max_step_tokens)
            throw InputError("tokens must be from 1 to {}, not {}", max_step_tokens, tokens);
    }
    if (options.max_graphs < 1 || options.max_graphs > max_captured_graphs)
        throw InputError("the number of graphs must be from 1 to {}, not {}", max_captured_graphs, options.max_graphs);
    if (options.largest_graph < 0)
        throw InputError("the largest graph must hold 0 or more tokens, not {}", options.largest_graph);
    if (options.context < 1) throw InputError("the context must be 1 or more tokens, not {}", options.context);
    if (options.memory_utilization <= 0 || options.memory_utilization > 1)
        throw InputError("the memory utilization must be above 0 and at most 1, not {}", options.memory_utilization);
    if (options.redundant_experts < 0 || options.redundant_experts > max_redundant_experts)
        throw InputError("there must be from 0 to {} redundant experts, not {}", max_redundant_experts,
                         options.redundant_experts);
    if (options.speculative_tokens < 0 || options.speculative_tokens > max_speculative_tokens)
        throw InputError("there must be from 0 to {} speculative tokens, not {}", max_speculative_tokens,
                         options.speculative_tokens);
    if (options.speculative_tokens > 0 && config.drafts.appended + config.drafts.apart == 0)
        throw InputError("speculative tokens are given, but the model has no speculative layer that vLLM runs");
    if (options.group_sizes.empty()) return;
    if (!config.experts) throw InputError("group sizes are given, but the model has no routed experts");
    if (options.tokens.size() > 1) throw InputError("group sizes belong to one step: give one token count with them");
    if (std::ranges::any_of(options.group_sizes, [](Elements rows) { return rows < 0 || rows > INT32_MAX; }))
        throw InputError("a group's size must be from 0 to {}", INT32_MAX);
}

ModelStep list_step(const ModelConfig& config, const Deployment& deployment, const Platform& platform,
                    const Serving& serving, Elements tokens, const ModelOptions& options) {
    check_interrupt();
    std::optional<RoutedRows> routed;
    if (config.experts && std::ranges::any_of(config.layers, &ModelConfig::Layer::experts)) {
        routed =
            routed_rows(*config.experts, deployment.parallel, platform.soc, tokens, options.largest_graph,
                        options.group_sizes.empty() ? typical_group_sizes(*config.experts, deployment.parallel, tokens)
                                                    : options.group_sizes);
    }
    return {.tokens = tokens,
            .dispatch = routed ? std::optional(routed->dispatch) : std::nullopt,
            .launches =
                launches_of(deployment.inventory, {tokens, tokens <= options.largest_graph, routed}, serving, platform),
            .complete = deployment.inventory.complete};
}

void require_no_float16_scale(const ModelStep& step) {
    for (const ModelLaunch& launch : step.launches) {
        if (!launch.time.error.empty() || !launch.call.has_float16_scale()) continue;
        throw InputError(
            "vllm-ascend passes the scales of {} ({}) as float16, which the API refuses with 161002. The model would "
            "run in bfloat16 (--dtype bfloat16){}",
            launch.name, launch.scheme, step.dispatch ? "" : ", or in float16 as static W8A8 from msmodelslim");
    }
}

std::vector<Parallelism> parallelisms_of(const ModelConfig& config, const ModelOptions& options) {
    std::vector<Parallelism> all;
    for (const Count tp : options.tp) {
        for (const Count dp : options.dp) {
            all.push_back({tp, dp, options.expert_parallel && config.experts, options.redundant_experts});
            require_valid_sizes(all.back());
        }
    }
    return all;
}

Serving serving_of(const ModelSource& model, const Soc& soc, const std::optional<Scheme>& scheme,
                   const ModelOptions& options) {
    const bool is_w4a4 = scheme && scheme->kind == Scheme::Kind::w4a4_dynamic;
    return {.dtype = serving_dtype(options.dtype, model.dtype, soc),
            .format = model.description.format,
            .nd_weights = options.nd_weights,
            .decode_only = options.decode_only,
            .eplb = options.eplb || options.redundant_experts > 0,
            .fuses_experts = !options.unfused_experts,
            .swiglu_limit = model.swiglu_limit,
            .norms = options.eager || is_w4a4 ? std::nullopt : fused_norms_of(model.config, model.description, soc)};
}

void require_servable(const Inventory& inventory, const Parallelism& parallel, const Serving& serving) {
    if (serving.eplb && parallel.ep() == 1)
        throw InputError("load balancing (EPLB) needs routed experts that are parallel over several ranks");
    for (const LayeredProjection& each : inventory.projections) {
        if (const std::string refusal = refusal_of_projection(each.served, parallel, serving); !refusal.empty())
            throw InputError("{}", refusal);
    }
}

Deployment list_deployment(const ModelSource& model, const Platform& platform, const std::optional<Scheme>& scheme,
                           const Parallelism& parallel, const ModelOptions& options) {
    const Soc& soc = platform.soc;
    const Serving serving = serving_of(model, soc, scheme, options);
    const std::string compared = options.schemes.size() > 1 ? scheme->name : "";
    try {
        Deployment deployment{.soc = soc.name,
                              .parallel = parallel,
                              .scheme = compared,
                              .dtype = serving.dtype,
                              .inventory = inventory_of(model, parallel, platform, scheme, options.speculative_tokens),
                              .memory_bytes = soc.memory_bytes,
                              .can_fuse_mc2 = can_fuse_mc2(parallel, soc)};
        require_servable(deployment.inventory, parallel, serving);
        deployment.kv_cache =
            kv_cache_in(options.memory_utilization * soc.memory_bytes - deployment.inventory.weight_bytes, model.config,
                        parallel.tp, options.context, options.speculative_tokens);
        for (const Elements tokens : options.tokens)
            deployment.steps.push_back(list_step(model.config, deployment, platform, serving, tokens, options));
        std::ranges::for_each(deployment.steps, require_no_float16_scale);
        return deployment;
    } catch (const InputError& error) {
        return {soc.name, parallel, compared, error.what()};
    }
}

LaunchesByCall launches_by_call(std::vector<Deployment>& deployments, const std::vector<Platform>& platforms) {
    LaunchesByCall by_call;
    const std::size_t on_each_platform = deployments.size() / platforms.size();
    for (std::size_t index = 0; index < deployments.size(); ++index) {
        for (ModelStep& step : deployments[index].steps) {
            for (ModelLaunch& launch : step.launches) {
                if (launch.time.error.empty())
                    by_call[{&platforms[index / on_each_platform], launch.call}].push_back(&launch);
            }
        }
    }
    return by_call;
}

void time_each_call_once(const LaunchesByCall& by_call, const ModelOptions& options, const Workers& workers) {
    std::vector<PlacedCall> calls;
    calls.reserve(by_call.size());
    for (const auto& [call, launches] : by_call) calls.push_back(call);
    const std::vector<LaunchTime> times = time_launches(calls, options.timing, workers);
    for (auto time = times.begin(); const auto& [call, launches] : by_call) {
        for (ModelLaunch* launch : launches) launch->time = *time;
        ++time;
    }
}

void add_up(ModelStep& step) {
    for (const ModelLaunch& launch : step.launches) {
        step.total_us += launch.count * launch.time.duration_us;
        step.tuned_total_us +=
            launch.count * (launch.has_remedy() ? launch.remedy.duration_us : launch.time.duration_us);
        step.interval = step.interval + launch.time.interval * launch.count;
        step.complete = step.complete && launch.time.error.empty();
    }
}

/// Steps that lack a launch are not compared with others.
void compare_steps(Deployment& deployment, const ModelOptions& options) {
    std::vector<ModelStep*> steps;
    std::vector<SizedTime> series;
    std::map<Elements, double> in_graphs;
    for (ModelStep& step : deployment.steps) {
        if (!step.complete || step.total_us == 0) continue;
        steps.push_back(&step);
        series.push_back({step.tokens, step.total_us});
        if (step.tokens <= options.largest_graph) in_graphs[step.tokens] = step.total_us;
    }
    for (std::size_t index = 0; const std::string& cliff : find_cliffs(series, "m")) steps[index++]->cliff = cliff;

    series.clear();
    for (const auto& [tokens, us] : in_graphs) series.push_back({tokens, us});
    if (series.size() > 1 && !options.eager) deployment.capture = recommend_capture_sizes(series, options.max_graphs);
}

}  // namespace

std::string Deployment::title() const {
    return fmt::format("{}, {}{}{}", soc, scheme, scheme.empty() ? "" : ", ", parallelism_text(parallel));
}

const Deployment& ModelTimes::first_to_load() const {
    const auto first = std::ranges::find(deployments, "", &Deployment::error);
    if (first == deployments.end()) throw InputError("{}", deployments.front().error);
    return *first;
}

ModelTimes time_model(const std::filesystem::path& path, const ModelOptions& options, const Workers& workers) {
    const ModelSource model = read_model(path);
    require_valid_options(options, model.config);
    ModelTimes times{model.name, model.config.model_type, std::ssize(model.config.layers), options.timing.has_value(),
                     options.tune || !options.emit_bank.empty()};
    if (times.tuned) require_valid_tuning(options);
    std::vector<std::optional<Scheme>> schemes(options.schemes.begin(), options.schemes.end());
    if (schemes.empty()) schemes.emplace_back();
    for (const Platform& platform : options.platforms) {
        for (const std::optional<Scheme>& scheme : schemes) {
            for (const Parallelism& parallel : parallelisms_of(model.config, options))
                times.deployments.push_back(list_deployment(model, platform, scheme, parallel, options));
        }
    }
    times.first_to_load();

    // Timing takes a small part of a tuning's time.
    const double timing_share = times.tuned ? 0.05 : 1;
    const LaunchesByCall launches = launches_by_call(times.deployments, options.platforms);
    time_each_call_once(launches, options, for_part_of_progress(workers, 0, timing_share));
    if (times.tuned)
        times.bank_entries = tune_launches(launches, options, for_part_of_progress(workers, timing_share, 1));
    if (!options.emit_bank.empty() && !times.bank_entries.empty()) {
        add_to_bank(options.emit_bank, times.bank_entries);
        times.bank_file = options.emit_bank;
        const Soc& soc = options.platforms.front().soc;
        times.bank_place = fmt::format("$TUNE_BANK_PATH/{}/unified_bank/{}", soc.base, bank_file_name(soc));
    }
    for (Deployment& deployment : times.deployments) {
        std::ranges::for_each(deployment.steps, add_up);
        compare_steps(deployment, options);
    }
    add_remarks(times, model, options);
    return times;
}

}  // namespace cubesim
