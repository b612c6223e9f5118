#include <fmt/format.h>

#include <cmath>

#include "studies/run/run_document.hpp"
#include "studies/verify/verify.hpp"

namespace cubesim {
namespace {

/// JSON has no infinities.
Json number_json(double value) { return std::isfinite(value) ? Json(value) : Json(fmt::to_string(value)); }

Json histogram_json(const UlpHistogram& histogram) {
    Json bins = Json::array();
    for (const UlpHistogram::Bin& bin : histogram.bins) bins.push_back({{"ulp", bin.label}, {"count", bin.count}});
    return bins;
}

Json mismatch_json(DType dtype, const Mismatch& mismatch) {
    const auto side = [&](std::uint64_t bits) {
        return Json{{"value", number_json(value_of(dtype, bits))},
                    {"bits", fmt::format("0x{:0{}X}", bits, 2 * size_of(dtype))}};
    };
    Json path = Json::array();
    for (const auto& [what, value] : mismatch.path) path.push_back({{"step", what}, {"value", number_json(value)}});
    const std::int64_t distance = ulp_distance(dtype, mismatch.ours, mismatch.expected);
    return {{"index", mismatch.index},
            {"ours", side(mismatch.ours)},
            {"expected", side(mismatch.expected)},
            {"ulp", distance >= ulps_to_infinity ? Json() : Json(distance)},
            {"path", path}};
}

Json cause_json(const std::optional<Explanation>& cause) {
    if (!cause) return nullptr;
    return {{"name", cause->name}, {"text", cause->text}, {"unexplained", cause->unexplained}};
}

Json formula_json(const std::optional<UlpHistogram>& distances) {
    if (!distances) return nullptr;
    return {{"differing", distances->nonzero()},
            {"max_ulp", distances->largest},
            {"ulp_histogram", histogram_json(*distances)}};
}

Json map_json(const MismatchMap& map) {
    return {{"rows", map.rows},
            {"columns", map.columns},
            {"cell_rows", map.cell_rows},
            {"cell_columns", map.cell_columns},
            {"counts", map.counts}};
}

}  // namespace

/// The counts are over all outputs. The details are of the first output that differs, which `detailed_output` names.
Json verify_document(const Verification& verification) {
    const OutputVerdict& detailed = verification.first_to_differ();
    Json first = Json::array();
    for (const Mismatch& mismatch : detailed.first_mismatches) first.push_back(mismatch_json(detailed.dtype, mismatch));

    OutputVerdict total;
    Json outputs = Json::array();
    for (const OutputVerdict& output : verification.outputs) {
        total.elements += output.elements;
        total.mismatches += output.mismatches;
        total.accepted += output.accepted;
        outputs.push_back({{"name", output.slot},
                           {"elements", output.elements},
                           {"mismatches", output.mismatches},
                           {"accepted", output.accepted},
                           {"cause", cause_json(output.cause)}});
    }

    Json document = plan_document("verify", *verification.plan, verification.warnings);
    document.update({{"kernel", verification.plan->summary().kernel},
                     {"match", verification.matches()},
                     {"elements", total.elements},
                     {"mismatches", total.mismatches},
                     {"accepted", total.accepted},
                     {"accepted_because", total.accepted > 0 ? Json(verification.leeway) : Json()},
                     {"ulp_tolerance", verification.ulp ? Json(*verification.ulp) : Json()},
                     {"max_ulp", verification.distances.largest},
                     {"ulp_histogram", histogram_json(verification.distances)},
                     {"outputs", outputs},
                     {"detailed_output", detailed.slot},
                     {"first_mismatches", first},
                     {"cause", cause_json(detailed.cause)},
                     {"documented_formula", formula_json(verification.from_formula)},
                     {"output", findings_json(verification.findings)},
                     {"map", map_json(detailed.map)}});
    return document;
}

}  // namespace cubesim
