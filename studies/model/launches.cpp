#include "studies/model/launches.hpp"

#include "kernels/toolkit/quantizer/arguments.hpp"
#include "studies/model/calls.hpp"
#include "studies/run/planning.hpp"

namespace cubesim {
namespace {

class LaunchLister {
public:
    LaunchLister(const StepRows& rows, const Serving& serving, const Platform& platform)
        : rows_(rows), serving_(serving), platform_(platform) {}

    void add_plain(const LayeredProjection& each) {
        ServedCall alone = quantizer_call(each.served, false, rows_.tokens, serving_, platform_);
        ServedCall matmul{matmul_call(each.served, rows_.tokens, serving_, platform_.soc)};
        if (is_in_mla_preprocessing(each.served)) alone.stands_in_for = matmul.stands_in_for = "MlaPreprocess";
        // In decode, DeepSeek-V4 quantizes its query inside the norm, once for both projections that read it.
        const bool joins_query_norm = rows_.is_decode && each.served.scheme.kind == Scheme::Kind::w8a8_dynamic;
        if (joins_query_norm && each.served.projection.name == "wq_b") alone.stands_in_for = "RmsNormDynamicQuant";
        const ServedCall with_norm =
            quantizer_call(each.served, each.after_add_norm > 0, rows_.tokens, serving_, platform_);
        const Count fused = with_norm == alone ? 0 : each.after_add_norm;
        if (each.runs > fused && !(joins_query_norm && each.shares_quantizer)) add(each, alone, each.runs - fused);
        if (fused > 0) add(each, with_norm, fused);
        add(each, matmul, each.runs).n = each.served.projection.n;
    }

    /// Unless an all-to-all brings the rows, the routing or dispatch kernel quantizes them.
    void add_routed(const LayeredProjection& each) {
        const RoutedRows& routed = *rows_.routed;
        const Projection& projection = each.served.projection;
        if (projection.is_gate_up() && routed.rows_sent > 0)
            add(each, {dynamic_quant_call(routed.rows_sent, projection.k, serving_)}, each.runs);
        if (routed.capacity == 0) return;  // nothing is launched for an input without rows
        const ExpertCalls calls = expert_calls(each.served, routed, serving_, platform_);
        ModelLaunch& product = add(each, calls.product, each.runs);
        product.n = projection.n;
        product.group_sizes = routed.group_sizes;
        if (!serving_rules(platform_.soc).has_grouped_matmul) product.time.error = unmodelled_310p_experts;
        if (calls.activation) add(each, *calls.activation, each.runs);
    }

    std::vector<ModelLaunch> launches;

private:
    /// On an instance that only decodes, one kernel does all of static MLA up to the attention itself.
    bool is_in_mla_preprocessing(const ServedProjection& served) const {
        constexpr Elements max_tokens = 1024;
        return serving_.decode_only && serving_.runs_static(served) && rows_.tokens <= max_tokens &&
               (served.projection.name == "fused_qkv_a_proj" || served.projection.name == "q_b_proj");
    }

    ModelLaunch& add(const LayeredProjection& each, const ServedCall& served, Count count) {
        launches.push_back({.name = each.name(),
                            .scheme = each.served.scheme.name,
                            .call = served.call,
                            .m = served.call.values.at(quantizer::m),
                            .k = served.call.values.at(quantizer::k),
                            .count = count,
                            .stands_in_for = std::string(served.stands_in_for)});
        return launches.back();
    }

    const StepRows& rows_;
    const Serving& serving_;
    const Platform& platform_;
};

}  // namespace

std::vector<ModelLaunch> launches_of(const Inventory& inventory, const StepRows& rows, const Serving& serving,
                                     const Platform& platform) {
    LaunchLister lister(rows, serving, platform);
    for (const LayeredProjection& each : inventory.projections) {
        if (!each.served.scheme.is_quantized()) continue;
        if (each.served.projection.place == Place::routed_experts) {
            lister.add_routed(each);
        } else {
            lister.add_plain(each);
        }
    }
    return std::move(lister.launches);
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
