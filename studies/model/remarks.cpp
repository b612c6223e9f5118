#include "base/text.hpp"
#include "kernels/add_rms_norm_quant/operator.hpp"
#include "studies/model/model.hpp"

namespace cubesim {
namespace {

std::vector<std::string> always_left_out(const ModelConfig& config, bool runs_drafts) {
    std::vector<std::string> parts{"attention", "norms", "activation functions", "communication",
                                   "the embedding and lm_head"};
    if (config.latent) parts.emplace_back("MLA's kv_b_proj");
    if (config.compressed) parts.emplace_back("wo_a, the compressors and the hyper-connections");
    if (config.experts) parts.emplace_back("routing");
    if (config.multimodal) parts.emplace_back("the vision encoder");
    if (config.drafts.appended + config.drafts.apart > 0)
        parts.emplace_back(runs_drafts ? "what joins the speculative layers to the model" : "the speculative layers");
    parts.emplace_back("gaps between launches");
    return parts;
}

void remark_on_launch(ModelTimes& times, const ModelLaunch& launch, const std::string& where) {
    if (!launch.time.error.empty())
        add_once(times.warnings, fmt::format("{}{}'s {} is left out of the total: {}", where, launch.name,
                                             launch.call.op, launch.time.error));
    for (const std::string& warning : launch.time.warnings)
        add_once(times.warnings, fmt::format("{}{}: {}", where, launch.name, warning));
    for (const std::string& caveat : launch.time.caveats) add_once(times.notes, caveat);
    for (const std::string& caveat : launch.remedy.caveats) add_once(times.notes, caveat);
}

void remark_on_deployment(ModelTimes& times, const Deployment& deployment) {
    const std::string where = times.deployments.size() > 1 ? deployment.title() + ": " : "";
    if (!deployment.error.empty()) return add_once(times.warnings, where + deployment.error);
    if (!deployment.leaves_room()) {
        add_once(times.warnings,
                 fmt::format("{}the weights take {:.1f} GB on each rank, and the chip has {:.1f} GB{}", where,
                             deployment.inventory.weight_bytes / 1e9, deployment.memory_bytes / 1e9,
                             deployment.fits() ? ", which leaves little for the KV cache" : ""));
    }
    for (const std::string& warning : deployment.inventory.warnings) add_once(times.warnings, warning);
    for (const LayeredProjection& each : deployment.inventory.projections) {
        if (const Scheme& scheme = each.served.scheme; !scheme.is_quantized())
            add_once(times.left_out,
                     fmt::format("{} in the {} layers where it is {}", each.name(), each.runs, scheme.name));
    }
    if (deployment.can_fuse_mc2)
        add_once(times.notes,
                 "on A3 with up to 32 expert-parallel ranks, enable_fused_mc2=1 would replace the routed experts' "
                 "launches, their dispatch and their combine by one kernel, which is not modelled");
    for (const ModelStep& step : deployment.steps) {
        if (step.launches.empty())
            add_once(times.warnings, "the checkpoint has no W8A8 projection, so there is nothing to time");
        for (const ModelLaunch& launch : step.launches) {
            remark_on_launch(times, launch, where);
            if (deployment.dtype == DType::float16 && launch.stands_in_for == add_rms_norm_quant::profiler_type)
                add_once(times.notes,
                         "AddRmsNormQuant documents no float16 zero points, so a device may refuse this model unless "
                         "it runs eagerly or with fuse_norm_quant off");
        }
    }
}

}  // namespace

void add_remarks(ModelTimes& times, const ModelSource& model, const ModelOptions& options) {
    times.left_out = always_left_out(model.config, options.speculative_tokens > 0);
    if (model.config.experts && options.group_sizes.empty()) {
        times.notes.emplace_back(
            "every token chooses its experts uniformly, and a typical rank is timed; real routing is more uneven, and "
            "--group-sizes takes real rows");
    }
    for (const std::string& scheme : model.description.other_schemes)
        times.notes.push_back(fmt::format("{} is not modelled, so the KV cache is sized as float", scheme));
    if (!model.config.experts && options.expert_parallel)
        times.warnings.emplace_back("the model has no experts, so expert parallelism changes nothing");
    if (!options.emit_bank.empty() && times.bank_file.empty())
        times.warnings.emplace_back("no bank was written, since no entry would help");
    if (!times.bank_entries.empty())
        times.notes.emplace_back("no CANN has been seen to read a bank that cubesim wrote, so profile the device");
    if (times.tuned && model.config.experts)
        times.notes.emplace_back(
            "routed experts are not tuned: their tiler has no bank, and their rows depend on the data");
    for (const Deployment& deployment : times.deployments) remark_on_deployment(times, deployment);
}

}  // namespace cubesim
