#include "kernels/dynamic_quant/dynamic_plan.hpp"

#include <fmt/format.h>

#include <array>

#include "kernels/toolkit/random_tensors.hpp"

namespace cubesim::dynamic_quant {
namespace {

struct VariantRow {
    std::string_view name;
    std::unique_ptr<CoreKernel> (*kernel)(const Setup& setup, Count core);
    bool scalar_scale;
    bool measured;  ///< a published device run used it
};

/// In the order of Variant.
constexpr std::array<VariantRow, 8> variant_table{{
    {"listed_width", listed_width_kernel, false, false},
    {"multi_row", multi_row_kernel, false, true},
    {"double_buffered", double_buffered_kernel, false, true},
    {"single_buffered", single_buffered_kernel, true, true},
    {"long_row", long_row_kernel, true, false},
    {"v200_whole", v200_kernel, false, false},
    {"v200_ragged", v200_kernel, false, false},
    {"v200_long_row", v200_kernel, false, false},
}};

const VariantRow& variant_row(const Tiling& tiling) {
    return variant_table.at(static_cast<std::size_t>(tiling.variant));
}

std::vector<TensorUse> uses_of(const Problem& problem) {
    const quantizer::Activations& input = problem.x;
    std::vector<TensorUse> uses{{x, input.shape, input.dtype}};
    if (problem.smoothed) uses.push_back({smooth, {input.columns()}, input.dtype});
    uses.push_back({.slot = out, .shape = input.shape, .dtype = problem.out_dtype, .fills_range = true});
    uses.push_back({out_scale, input.leading(), DType::float32});
    return uses;
}

}  // namespace

Values fields_from_problem(const Problem& problem) {
    return problem.x.fields().set(smoothed, problem.smoothed).set(out_dtype, problem.out_dtype);
}

DynamicPlan::DynamicPlan(const Platform& platform, Problem problem, TileChoices choices)
    : QuantizerPlan(dynamic_quant_operator(), platform.soc, uses_of(problem)), problem_(std::move(problem)) {
    if (is_empty()) return;
    const Tiling tiling = choose_tiling(problem_, platform, choices);
    const Elements columns = problem_.x.columns();
    const Extent matrix{problem_.x.rows(), columns};
    setup_ = {
        .family = soc.family,
        .tiling = tiling,
        .rows = problem_.x.rows(),
        .columns = columns,
        .dtype = problem_.x.dtype,
        .smoothed = problem_.smoothed && !soc.is_310p(),
        .blind_spot = !platform.options.is_on(no_blind_spot),
        .scalar_scale = variant_row(tiling).scalar_scale || (platform.options.is_on(cann8_quantizer) && !soc.is_310p()),
        .x = view_of(x).reshape(matrix),
        .smooth = view_of(smooth),
        .y = view_of(out).reshape(matrix),
        .scale = view_of(out_scale)};
    launch_on({profiler_type, "aclnnDynamicQuantV2", tiling.cores,
               [setup = setup_](Count core) { return variant_row(setup.tiling).kernel(setup, core); }},
              choices);
    if (setup_.divides_on_vector_unit()) value_caveat = quantizer::inexact_divide_caveat;
    note_vendor_faults();
}

void DynamicPlan::note_vendor_faults() {
    if (const Span blind = setup_.blind_columns(); blind.size > 0) {
        warnings.push_back(fmt::format(
            "for rows of {}, the vendor's DynamicQuant leaves columns {} to {} out of the peak, so a larger value "
            "there saturates (read from its source, not seen on a device): --no-blind-spot or "
            "CUBESIM_NO_BLIND_SPOT=1 counts them",
            setup_.columns, blind.first, blind.end() - 1));
    }
    if (problem_.smoothed && !setup_.smoothed)
        mistakes.emplace_back("the 310P's DynamicQuant ignores smoothScales: multiply x by them first");
    if (soc.is_310p() && setup_.rows % floats_per_block != 0 && !problem_.has_room_past_scale) {
        warnings.emplace_back(
            "the 310P's DynamicQuant writes scales 8 at a time, so a device writes up to 28 bytes past the end of "
            "scale: leave room there");
    }
}

Summary DynamicPlan::summary() const {
    const Tiling& tiling = setup_.tiling;
    Summary summary{.title =
                        fmt::format("dynamic quantization{}, {}{}", problem_.out_dtype == DType::int4 ? " to int4" : "",
                                    problem_.x.text(), problem_.smoothed ? ", smooth scales" : "")};
    if (is_empty()) return summary;
    summary.kernel = variant_row(tiling).name;
    summary.pieces = fmt::format("passes of {} x {}", tiling.rows_per_pass, setup_.columns);
    summary.path = soc.is_310p() ? "310P" : "A2";
    summary.reason = tiling.reason;
    summary.tiling = {{"tiling_key", tiling.key},
                      {"used_cores", tiling.cores},
                      {"rows_per_pass", tiling.rows_per_pass},
                      {"first_core_rows", tiling.rows_of_core(0, setup_.rows).size},
                      {"last_core_rows", tiling.rows_of_core(tiling.cores - 1, setup_.rows).size}};
    return completed(summary);
}

Tensors DynamicPlan::random_inputs(std::uint64_t seed) const {
    RandomTensors random(*this, seed);
    return {{x, random.uniform(x, -4, 4)}, {smooth, random.uniform(smooth, 0.5, 2)}};
}

std::vector<std::string> DynamicPlan::unmeasured(Bytes /*read_from_dram*/) const {
    const VariantRow& variant = variant_row(setup_.tiling);
    if (problem_.out_dtype == DType::int4) return {"quantization to int4"};
    if (variant.measured) return {};
    return {fmt::format("the {} kernel", variant.name)};
}

}  // namespace cubesim::dynamic_quant
