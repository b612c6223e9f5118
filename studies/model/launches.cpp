#include "studies/model/launches.hpp"

#include "studies/run/planning.hpp"

namespace cubesim {
namespace {

/// On an instance that only decodes, one kernel does all of static MLA up to the attention itself.
bool is_in_mla_preprocessing(const LayeredProjection& each, Elements tokens, const Serving& serving) {
    constexpr Elements max_tokens = 1024;
    return serving.decode_only && serving.runs_static(each.scheme) && tokens <= max_tokens &&
           (each.projection.name == "fused_qkv_a_proj" || each.projection.name == "q_b_proj");
}

/// In compiled mode a quantize that follows a residual add and a norm joins them.
std::string_view kernel_around_quantize(const std::string& projection, bool is_static, const Soc& soc) {
    if (!serving_rules(soc).has_fused_quantizers) return "";
    if (projection == "qkv_proj" || projection == "gate_up_proj")
        return is_static ? "AddRmsNormQuant" : "AddRmsNormDynamicQuant";
    return projection == "shared_experts.down_proj" && !is_static ? "DequantSwigluQuant" : "";
}

ModelLaunch quantize_before(const LayeredProjection& each, bool is_static, Elements rows, const Serving& serving) {
    return {.name = each.projection.name,
            .scheme = each.scheme.name,
            .call = quantize_launch(is_static, rows, each.projection.k, serving),
            .m = rows,
            .k = each.projection.k,
            .count = each.layers};
}

ModelLaunch product_of(const LayeredProjection& each, LaunchCall call, Elements rows) {
    return {each.projection.name, each.scheme.name, std::move(call), rows, each.projection.k, each.projection.n, {},
            each.layers};
}

void add_plain(std::vector<ModelLaunch>& launches, const LayeredProjection& each, Elements tokens,
               const Serving& serving, const Soc& soc) {
    const bool is_static = serving.runs_static(each.scheme);
    ModelLaunch quantize = quantize_before(each, is_static, tokens, serving);
    ModelLaunch matmul = product_of(each, matmul_launch(each.projection, each.scheme, tokens, serving, soc), tokens);
    quantize.stands_in_for = kernel_around_quantize(each.projection.name, is_static, soc);
    if (is_in_mla_preprocessing(each, tokens, serving)) quantize.stands_in_for = matmul.stands_in_for = "MlaPreprocess";
    launches.insert(launches.end(), {quantize, matmul});
}

/// The routing or dispatch kernel quantizes the rows that arrive, and the first grouped kernel quantizes its output.
void add_routed(std::vector<ModelLaunch>& launches, const LayeredProjection& each, const RoutedRows& routed,
                const Serving& serving, const Soc& soc) {
    const bool is_first = each.projection.name == "experts.gate_up_proj";
    if (is_first && routed.rows_sent > 0) launches.push_back(quantize_before(each, false, routed.rows_sent, serving));
    if (routed.capacity == 0) return;  // nothing is launched for an input without rows
    ModelLaunch& grouped = launches.emplace_back(product_of(
        each, grouped_launch(each.projection, routed.capacity, routed.group_sizes, serving), routed.capacity));
    grouped.group_sizes = routed.group_sizes;
    if (!serving_rules(soc).has_grouped_matmul) {
        grouped.time.error = unmodelled_310p_experts;
    } else if (is_first) {
        grouped.stands_in_for = "GroupedMatmulSwigluQuant";
    }
}

}  // namespace

std::vector<ModelLaunch> launches_of(const Inventory& inventory, Elements tokens,
                                     const std::optional<RoutedRows>& routed, const Serving& serving, const Soc& soc) {
    std::vector<ModelLaunch> launches;
    for (const LayeredProjection& each : inventory.projections) {
        if (!each.scheme.is_int8()) continue;
        if (each.projection.place == Place::routed_experts) {
            add_routed(launches, each, *routed, serving, soc);
        } else {
            add_plain(launches, each, tokens, serving, soc);
        }
    }
    return launches;
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LaunchTime, duration_us, interval, kernel, bound, caveats, warnings, error)

std::vector<LaunchTime> time_launches(const std::vector<PlacedCall>& calls, const std::optional<TimingOptions>& timing,
                                      const Workers& workers) {
    return map_packed(workers, calls, [&](const PlacedCall& placed) -> LaunchTime {
        try {
            const SharedPlan plan = placed.second.plan(*placed.first);
            LaunchTime time{.kernel = std::string(plan->summary().kernel), .warnings = LoadedPlan{plan}.warnings()};
            if (!timing) return time;
            const Timing simulated = simulate_timing(*plan, *timing);
            time.duration_us = simulated.total_us();
            time.interval = total_interval_of(*plan, simulated);
            time.bound = name_of(simulated.bound());
            time.caveats = timing_caveats(*plan, simulated.traffic);
            return time;
        } catch (const InputError& error) {
            return {.error = error.what()};
        }
    });
}

}  // namespace cubesim
