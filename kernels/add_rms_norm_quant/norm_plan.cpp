// The tiling follows norm/add_rms_norm_quant in hicann/ops-nn.
#include "kernels/add_rms_norm_quant/norm_plan.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "kernels/limits.hpp"
#include "kernels/toolkit/random_tensors.hpp"

namespace cubesim::add_rms_norm_quant {
namespace {

constexpr std::string_view inexact_norm_caveat =
    "a device's SQRT and vector divide are not exactly rounded, so a few values may differ by one there; verify allows "
    "for that";

constexpr Bytes own_workspace_bytes = 256;

/// The longest rows that fit UB.
Elements max_columns(bool is_one_row, bool has_bias) {
    if (is_one_row) return has_bias ? 9760 : 12224;
    return has_bias ? 6496 : 8192;
}

std::vector<TensorUse> uses_of(const Call& call) {
    std::vector<TensorUse> uses;
    for (const TensorSlot& slot : {x, residual, gamma, scale, offset, beta, out, out_sum}) {
        if (const auto& tensor = call.tensors[slot]) uses.push_back({slot, tensor->shape, *tensor->dtype});
    }
    return uses;
}

}  // namespace

NormPlan::NormPlan(const Soc& chip, const Call& call, const Problem& problem, quantizer::TileChoices choices)
    : QuantizerPlan(add_rms_norm_quant_operator(), chip, uses_of(call)), setup_{chip.family, problem} {
    if (is_empty()) return;
    const Extent matrix{problem.x.rows(), problem.x.columns()};
    const Count cores = choices.choose(quantizer::used_cores, busy_cores(matrix.rows, soc.vector_cores),
                                       std::min(soc.vector_cores, matrix.rows));
    const Elements rows_per_core = ceil_div(matrix.rows, cores);
    const Elements longest = max_columns(rows_per_core == 1, problem.has_beta);
    require_modelled(matrix.columns <= longest, "the kernel for rows of more than {} columns, with {} on each core",
                     longest, rows_per_core == 1 ? "one" : "several");
    setup_ = {soc.family,
              problem,
              rows_per_core,
              rows_per_core == 1,
              view_of(x).reshape(matrix),
              view_of(residual).reshape(matrix),
              view_of(gamma),
              view_of(beta),
              view_of(scale),
              view_of(offset),
              view_of(out).reshape(matrix),
              view_of(out_sum).reshape(matrix)};
    workspace_bytes = soc.system_workspace_bytes + own_workspace_bytes;
    value_caveat = inexact_norm_caveat;
    launch_on(
        {.profiler_type = profiler_type,
         .api = "aclnnAddRmsNormQuantV2",
         .cores = ceil_div(matrix.rows, rows_per_core),
         .kernel = [setup = std::make_shared<const Setup>(setup_)](Count core) { return norm_kernel(setup, core); },
         .activations = {x, residual}},
        choices);
}

Summary NormPlan::summary() const {
    const Problem& problem = setup_.problem;
    Summary summary{.title = fmt::format("add, RMSNorm and quantization, {}{}", problem.x.text(),
                                         problem.has_beta ? ", with beta" : "")};
    if (is_empty()) return summary;
    summary.kernel = setup_.is_one_row ? "one_row" : "row_loop";
    summary.pieces = fmt::format("passes of 1 x {}", problem.x.columns());
    summary.path = profiler_type;
    summary.reason = setup_.is_one_row ? "there is a core for every row" : "there are more rows than cores";
    summary.tiling = {{"tiling_key", setup_.is_one_row ? 3 : 0},
                      {"used_cores", ceil_div(problem.x.rows(), setup_.rows_per_core)},
                      {"rows_per_core", setup_.rows_per_core},
                      {"workspace_bytes", workspace_bytes}};
    return completed(summary);
}

Values NormPlan::fields() const {
    return setup_.problem.x.fields().set(has_beta, setup_.problem.has_beta).set(epsilon, setup_.problem.epsilon);
}

LaunchDescription NormPlan::launch_description() const {
    LaunchDescription launch = QuantizerPlan::launch_description();
    launch.inputs.clear();
    for (const TensorSlot& slot : {x, residual, gamma, scale, second_scale, offset, second_offset, beta})
        launch.inputs.push_back(as_profiled(use_of(slot)));
    launch.outputs = {as_profiled(use_of(out)), as_profiled(use_of(out)), as_profiled(use_of(out_sum))};
    return launch;
}

Tensors NormPlan::random_inputs(std::uint64_t seed) const {
    RandomTensors random(*this, seed);
    return {{x, random.uniform(x, -4, 4)},
            {residual, random.uniform(residual, -4, 4)},
            {gamma, random.uniform(gamma, 0.5, 1.5)},
            {beta, random.uniform(beta, -0.5, 0.5)},
            {scale, random.uniform(scale, 1 / typical_output, 2 / typical_output)},
            {offset, random.uniform(offset, -20, 20)}};
}

std::vector<std::string> NormPlan::unmeasured(Bytes /*read_from_dram*/) const {
    if (setup_.is_one_row) return {};
    return {"the row_loop kernel"};
}

}  // namespace cubesim::add_rms_norm_quant
