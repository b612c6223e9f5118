#include "kernels/static_quant/static_plan.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "kernels/toolkit/random_tensors.hpp"

namespace cubesim::static_quant {
namespace {

struct SplitRow {
    std::string_view kernel;
    std::string_view reason;
};

/// In the order of Split.
constexpr std::array<SplitRow, 3> split_table{{
    {"by_rows", "no split keeps more cores busy than one by rows"},
    {"by_columns", "a split by columns keeps the most cores busy"},
    {"by_both", "sharing each row among several cores keeps the most of them busy"},
}};

std::vector<TensorUse> uses_of(const Problem& problem) {
    std::vector<TensorUse> uses{{x, problem.x.shape, problem.x.dtype},
                                {scale, problem.scale_shape, problem.scale_dtype}};
    if (problem.offset_dtype) uses.push_back({offset, problem.scale_shape, *problem.offset_dtype});
    uses.push_back({out, problem.x.shape, problem.out_dtype});
    return uses;
}

std::string title_of(const Problem& problem) {
    std::string title = "static quantization, " + problem.x.text();
    for (const auto& [applies, trait] : {std::pair{problem.has_one_scale(), "per-tensor"},
                                         {!problem.offset_dtype, "no offset"},
                                         {problem.multiplies_twice, "scaled twice"},
                                         {problem.divides, "by division"},
                                         {problem.out_dtype == DType::int4, "to int4"}}) {
        if (applies) title += fmt::format(", {}", trait);
    }
    return title;
}

std::string_view why_ours(const Problem& problem) {
    return problem.divides
               ? "the schedule is cubesim's own, since a compiler generates the vendor's for Quantize"
               : "the tiling is cubesim's own, since the vendor's is known only for 32 or more 16-bit columns";
}

}  // namespace

StaticPlan::StaticPlan(const Soc& chip, Problem problem, TileChoices choices)
    : QuantizerPlan(static_quant_operator(), chip, uses_of(problem)), problem_(std::move(problem)) {
    if (is_empty()) return;
    if (problem_.divides) value_caveat = quantizer::inexact_divide_caveat;
    tiling_ = choose_tiling(problem_, soc, choices);
    const Extent matrix{tiling_.rows, tiling_.columns};
    const auto setup =
        std::make_shared<const Setup>(Setup{soc.family, problem_, tiling_, view_of(x).reshape(matrix), view_of(scale),
                                            view_of(offset), view_of(out).reshape(matrix)});
    launch_on(
        {problem_.divides ? dividing_type : multiplying_type, problem_.divides ? "aclnnQuantize" : "aclnnAscendQuantV3",
         tiling_.launched_cores, [setup](Count core) { return strip_kernel(setup, core); }},
        choices);
}

Summary StaticPlan::summary() const {
    Summary summary{.title = title_of(problem_)};
    if (is_empty()) return summary;
    const SplitRow& split = split_table.at(static_cast<std::size_t>(tiling_.split));
    summary.kernel = split.kernel;
    summary.pieces = fmt::format("passes of {} x {}", tiling_.rows_per_pass, tiling_.columns_per_pass);
    summary.vendors = has_vendor_tiling(problem_);
    summary.path = summary.vendors ? multiplying_type : "cubesim";
    summary.reason =
        summary.vendors ? std::string(split.reason) : fmt::format("{}; {}", why_ours(problem_), split.reason);
    summary.tiling = {{"used_cores", tiling_.busy_cores},
                      {"rows_per_core", tiling_.rows_per_core},
                      {"columns_per_core", tiling_.columns_per_core},
                      {"rows_per_pass", tiling_.rows_per_pass},
                      {"columns_per_pass", tiling_.columns_per_pass}};
    return completed(summary);
}

LaunchDescription StaticPlan::launch_description() const {
    LaunchDescription launch = QuantizerPlan::launch_description();
    if (problem_.multiplies_twice) launch.attributes.emplace(sqrt_mode.name, "1");
    return launch;
}

Tensors StaticPlan::random_inputs(std::uint64_t seed) const {
    const float reach = problem_.out_dtype == DType::int4 ? 1.0F / 16 : 1;
    float typical_scale = problem_.multiplies_twice ? std::sqrt(25 * reach) : 25 * reach;
    if (problem_.divides) typical_scale = 1 / typical_scale;
    RandomTensors random(*this, seed);
    return {{x, random.uniform(x, -4, 4)},
            {scale, random.uniform(scale, typical_scale / 2, typical_scale)},
            {offset, random.uniform(offset, -20 * reach, 20 * reach)}};
}

std::vector<std::string> StaticPlan::unmeasured(Bytes /*read_from_dram*/) const {
    if (!has_vendor_tiling(problem_)) return {fmt::format("this call: {}", why_ours(problem_))};
    if (problem_.out_dtype == DType::int4) return {"quantization to int4"};
    if (soc.is_310p()) return {"AscendQuantV2 on the 310P"};
    return {};
}

}  // namespace cubesim::static_quant
