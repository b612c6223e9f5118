#include "studies/tune/descent.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.hpp"

namespace cubesim {
namespace {

constexpr double descent_budget_in_runs = 200;
constexpr Count min_descent_runs = 8;

using TileValues = ByName<std::int64_t>;

std::string tile_text(const TileValues& tile) {
    std::string text;
    for (const auto& [name, value] : tile) text += fmt::format("{}{}={}", text.empty() ? "" : ",", name, value);
    return text;
}

/// One field scaled or stepped, then one doubled and another halved, as when two share a buffer. Most are illegal.
std::vector<TileValues> tiles_near(const TileValues& tile, const TileValues& tiling,
                                   const std::vector<std::string_view>& fields) {
    std::vector<TileValues> near;
    for (const std::string_view name : fields) {
        const std::int64_t value = tiling[name];
        for (const std::int64_t other : {value / 2, value * 2, value * 3 / 4, value * 3 / 2, value / 4, value * 4,
                                         value - fractal_rows, value + fractal_rows, value - 1, value + 1}) {
            if (tiling.contains(name) && other > 0) near.emplace_back(tile).set(name, other);
        }
    }
    for (const std::string_view doubled : fields) {
        for (const std::string_view halved : fields) {
            if (doubled == halved || tiling[doubled] < 1 || tiling[halved] < 2) continue;
            TileValues& traded = near.emplace_back(tile);
            traded.set(doubled, tiling[doubled] * 2);
            traded.set(halved, tiling[halved] / 2);
        }
    }
    return near;
}

struct Visited {
    TileValues tile;
    Trial trial;
    bool expanded = false;
};

}  // namespace

TilingKey tiling_key(const Plan& plan) {
    Summary summary = plan.summary();
    summary.tiling.erase("workspace_bytes");
    return {summary.kernel, std::move(summary.tiling)};
}

std::vector<Candidate> descend(const Request& request, const Platform& platform, const Baseline& baseline,
                               const SearchOptions& options) {
    const Operator& op = *request.op;
    const Call call = op.call_from_fields(request.call);
    const auto budget = std::max<Count>(min_descent_runs, std::lround(options.effort * descent_budget_in_runs));
    std::vector<Visited> visited{{{}, baseline.own_trial()}};
    std::set seen{tiling_key(baseline.plan())};
    while (std::ssize(visited) < budget) {
        const auto next = std::ranges::find(visited, false, &Visited::expanded);
        if (next == visited.end()) break;
        next->expanded = true;
        std::vector<TileValues> tiles;
        std::vector<SharedPlan> plans;
        for (TileValues& tile : tiles_near(next->tile, next->trial.plan->summary().tiling, op.tiling_fields())) {
            if (std::ssize(visited) + std::ssize(plans) == budget) break;
            try {
                SharedPlan plan = op.plan(platform, call, parse_settings(tile_text(tile), "tile"));
                if (!seen.insert(tiling_key(*plan)).second) continue;
                plans.push_back(std::move(plan));
                tiles.push_back(std::move(tile));
            } catch (const InputError&) {
                continue;  // the operator says what is legal
            }
        }
        const double done = std::ssize(visited);
        const Workers workers = for_part_of_progress(options.workers, done / budget, (done + plans.size()) / budget);
        for (auto tile = tiles.begin(); Trial & trial : baseline.trials(plans, workers))
            visited.push_back({std::move(*tile++), std::move(trial)});
        std::ranges::stable_sort(visited, {}, [](const Visited& each) { return each.trial.duration_us; });
    }
    std::vector<Candidate> candidates;
    candidates.reserve(visited.size());
    for (const Visited& each : visited) candidates.push_back({each.trial, tile_text(each.tile)});
    return candidates;
}

}  // namespace cubesim
