#include "studies/verify/verify.hpp"

#include <fmt/format.h>

#include <cmath>
#include <ranges>

#include "base/numbers/float_environment.hpp"
#include "studies/run/findings.hpp"
#include "studies/run/run_document.hpp"
#include "studies/verify/causes.hpp"

namespace cubesim {
namespace {

constexpr std::size_t mismatches_listed = 5;
constexpr Elements map_side = 64;

class UlpHistogram {
public:
    void add(std::int64_t distance) {
        const auto bin = std::ranges::lower_bound(bins_, distance, {}, &Bin::most);
        ++bin->count;
        if (distance != INT64_MAX) largest = std::max(largest, distance);
    }

    Json json() const {
        Json bins = Json::array();
        for (const Bin& bin : bins_) bins.push_back({{"ulp", bin.label}, {"count", bin.count}});
        return bins;
    }

    std::int64_t largest = 0;

private:
    struct Bin {
        const char* label;
        std::int64_t most;
        Count count = 0;
    };

    std::array<Bin, 8> bins_{{{"0", 0},
                              {"1", 1},
                              {"2", 2},
                              {"3-4", 4},
                              {"5-16", 16},
                              {"17-256", 256},
                              {">256", INT64_MAX - 1},
                              {"NaN", INT64_MAX}}};
};

/// Mismatches counted in a coarse grid over the output, with its batches stacked.
class MismatchMap {
public:
    explicit MismatchMap(const Problem& problem)
        : rows_(problem.batches() * problem.m),
          columns_(problem.n),
          cell_rows_(ceil_div(rows_, map_side)),
          cell_columns_(ceil_div(columns_, map_side)),
          counts_(ceil_div(rows_, cell_rows_), std::vector<Count>(ceil_div(columns_, cell_columns_))) {}

    void add(Elements index) { ++counts_[index / columns_ / cell_rows_][index % columns_ / cell_columns_]; }
    Json json() const {
        return {{"rows", rows_},
                {"columns", columns_},
                {"cell_rows", cell_rows_},
                {"cell_columns", cell_columns_},
                {"counts", counts_}};
    }

private:
    Elements rows_;
    Elements columns_;
    Elements cell_rows_;
    Elements cell_columns_;
    std::vector<std::vector<Count>> counts_;
};

/// JSON has no infinities.
Json number_json(double value) { return std::isfinite(value) ? Json(value) : Json(fmt::to_string(value)); }

Json mismatch_json(const Comparison& comparison, Elements index) {
    const DType dtype = comparison.ours.dtype;
    Shape place = comparison.ours.shape;
    Elements rest = index;
    for (Elements& size : std::views::reverse(place)) size = std::exchange(rest, rest / size) % size;
    const auto side = [&](const Tensor& tensor) {
        return Json{{"value", number_json(value_of(dtype, tensor.bits(index)))},
                    {"bits", fmt::format("0x{:0{}X}", tensor.bits(index), 2 * size_of(dtype))}};
    };
    std::vector<Step> steps;
    comparison.formula().bits(index, &steps);
    Json path = Json::array();
    for (const auto& [what, value] : steps) path.push_back({{"step", what}, {"value", number_json(value)}});
    const std::int64_t distance = ulp_distance(dtype, comparison.ours.bits(index), comparison.dump.bits(index));
    return {{"index", place},
            {"ours", side(comparison.ours)},
            {"expected", side(comparison.dump)},
            {"ulp", distance == INT64_MAX ? Json() : Json(distance)},
            {"path", path}};
}

Json distance_from_formula(const Comparison& comparison) {
    const Formula exact = comparison.formula({.exact = true});
    const Tensor& ours = comparison.ours;
    UlpHistogram distances;
    Count differing = 0;
    for (Elements index = 0; index < ours.size(); ++index) {
        const std::int64_t distance = ulp_distance(ours.dtype, ours.bits(index), exact.bits(index));
        distances.add(distance);
        differing += distance != 0 ? 1 : 0;
    }
    return {{"differing", differing}, {"max_ulp", distances.largest}, {"ulp_histogram", distances.json()}};
}

}  // namespace

Json verify(const LoadedJob& call, const Tensor& ours, const Tensor& dump, std::optional<std::int64_t> ulp,
            const ValueOptions& options) {
    const DefaultFloatEnvironment environment;
    if (ulp && *ulp < 0) throw InputError("ulp must be 0 or more, not {}", *ulp);
    const Problem& problem = call.job.problem;
    const Comparison comparison{
        call, options, ours, dump, raw_sums(call, call.stored_x2(), problem.x2_format, problem.transpose_x2, options),
        ulp};

    UlpHistogram distances;
    MismatchMap map(problem);
    Json first = Json::array();
    Count mismatches = 0;
    for (Elements index = 0; index < ours.size(); ++index) {
        distances.add(
            ours.bits(index) == dump.bits(index) ? 0 : ulp_distance(ours.dtype, ours.bits(index), dump.bits(index)));
        if (!comparison.differs(index)) continue;
        ++mismatches;
        map.add(index);
        if (first.size() < mismatches_listed) first.push_back(mismatch_json(comparison, index));
    }

    Json document = job_document("verify", call.job);
    document.update({{"kernel", name_of(call.job.choice.tiling.kernel)},
                     {"match", mismatches == 0},
                     {"elements", ours.size()},
                     {"mismatches", mismatches},
                     {"ulp_tolerance", ulp ? Json(*ulp) : Json()},
                     {"max_ulp", distances.largest},
                     {"ulp_histogram", distances.json()},
                     {"first_mismatches", first},
                     {"cause", nullptr},
                     {"documented_formula", distance_from_formula(comparison)},
                     {"output", output_findings(ours, call)},
                     {"map", map.json()}});
    if (const auto cause = mismatches > 0 ? explain(comparison, mismatches) : std::nullopt) {
        document["cause"] = {{"name", cause->name}, {"text", cause->text}, {"unexplained", cause->unexplained}};
    }
    return document;
}

}  // namespace cubesim
