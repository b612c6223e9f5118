#include <algorithm>
#include <cmath>

#include "studies/model/model.hpp"

namespace cubesim {
namespace {

Json text_or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }

Json remedy_json(const Remedy& remedy) {
    return {{"kind", name_of(remedy.kind)},
            {"rows", remedy.rows},
            {"duration_us", remedy.duration_us},
            {"gain_pct", remedy.gain_pct},
            {"beyond_error", remedy.beyond_error},
            {"changes_bits", remedy.changes_bits},
            {"text", remedy.text()}};
}

Json model_launch_json(const ModelLaunch& launch) {
    const LaunchTime& time = launch.time;
    const bool timed = time.duration_us > 0;
    const bool grouped = !launch.group_sizes.empty();
    return {{"name", launch.name},
            {"op", launch.call.op},
            {"scheme", launch.scheme},
            {"m", launch.m},
            {"k", launch.k},
            {"n", launch.n ? Json(*launch.n) : Json()},
            {"groups", grouped ? Json(launch.group_sizes.size()) : Json()},
            {"group_sizes", grouped ? Json(launch.group_sizes) : Json()},
            {"count", launch.count},
            {"duration_us", timed ? Json(time.duration_us) : Json()},
            {"interval_us", timed ? Json(time.interval) : Json()},
            {"kernel", text_or_null(time.kernel)},
            {"bound", text_or_null(time.bound)},
            {"stands_in_for", text_or_null(launch.stands_in_for)},
            {"tuned", launch.has_remedy() ? remedy_json(launch.remedy) : Json()},
            {"options", launch.call.options_text()},
            {"error", text_or_null(time.error)}};
}

Json model_step_json(const ModelStep& step, const ModelTimes& model) {
    const bool timed = model.timed;
    Json launches = Json::array();
    for (const ModelLaunch& launch : step.launches) launches.push_back(model_launch_json(launch));
    return {{"tokens", step.tokens},
            {"total_us", timed ? Json(step.total_us) : Json()},
            {"interval_us", timed ? Json(step.interval) : Json()},
            {"tuned_total_us", model.tuned ? Json(step.tuned_total_us) : Json()},
            {"complete", step.complete},
            {"cliff", text_or_null(step.cliff)},
            {"dispatch", step.dispatch ? Json(name_of(*step.dispatch)) : Json()},
            {"launches", launches}};
}

Json capture_json(const std::optional<CaptureSizes>& capture) {
    if (!capture) return nullptr;
    return {{"sizes", capture->sizes},
            {"mean_padding_pct", capture->mean_padding_pct},
            {"worst_padding_pct", capture->worst_padding_pct}};
}

Bytes whole_bytes(double bytes) { return std::llround(std::min(bytes, 0x1p62)); }

Json kv_cache_json(const KvCache& cache) {
    return {{"tokens", cache.tokens},
            {"context", cache.context},
            {"bytes_per_token", cache.bytes_per_token},
            {"bytes_per_request", whole_bytes(cache.bytes_per_request)}};
}

Json deployment_json(const Deployment& deployment, const ModelTimes& model) {
    Json json{{"title", deployment.title()},
              {"soc", deployment.soc},
              {"tp", deployment.parallel.tp},
              {"dp", deployment.parallel.dp},
              {"ep", deployment.parallel.ep()},
              {"error", text_or_null(deployment.error)},
              {"scheme", text_or_null(deployment.scheme)}};
    if (!deployment.error.empty()) return json;
    const double expert_bytes = deployment.inventory.expert_bytes;
    Json steps = Json::array();
    for (const ModelStep& step : deployment.steps) steps.push_back(model_step_json(step, model));
    json.update({{"dtype", name_of(deployment.dtype)},
                 {"schemes", deployment.inventory.schemes_from},
                 {"weight_bytes", whole_bytes(deployment.inventory.weight_bytes)},
                 {"expert_bytes", expert_bytes > 0 ? Json(whole_bytes(expert_bytes)) : Json()},
                 {"memory_bytes", deployment.memory_bytes},
                 {"fits", deployment.fits()},
                 {"kv_cache", kv_cache_json(deployment.kv_cache)},
                 {"can_fuse_mc2", deployment.can_fuse_mc2},
                 {"capture", capture_json(deployment.capture)},
                 {"steps", steps}});
    return json;
}

}  // namespace

/// The keys of the first deployment that loads stand at the top too, since there is usually only one.
Json model_document(const ModelTimes& model) {
    Json deployments = Json::array();
    for (const Deployment& deployment : model.deployments) deployments.push_back(deployment_json(deployment, model));
    Json document = new_document("model");
    document.update({{"model", model.name}, {"model_type", model.model_type}, {"layers", model.layers}});
    document.update(deployment_json(model.first_to_load(), model));
    document.update({{"deployments", deployments},
                     {"bank_entries", model.bank_entries},
                     {"bank_file", text_or_null(model.bank_file.string())},
                     {"left_out", model.left_out},
                     {"notes", model.notes},
                     {"warnings", model.warnings}});
    return document;
}

}  // namespace cubesim
