#include "kernels/quant_matmul/matmul_plan.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/numbers/float_environment.hpp"
#include "kernels/quant_matmul/choose_tiling.hpp"
#include "kernels/quant_matmul/generate.hpp"
#include "kernels/quant_matmul/retile.hpp"
#include "kernels/quant_matmul/tiling_rules.hpp"
#include "kernels/toolkit/random_tensors.hpp"
#include "model/numbers/scale_word.hpp"

namespace cubesim {
namespace {

namespace qm = quant_matmul;

std::vector<TensorUse> tensor_uses_of(const Problem& problem) {
    const Call call = call_from_problem(problem);
    std::vector<TensorUse> uses;
    for (const TensorSlot& slot : quant_matmul_operator().slots()) {
        if (const auto& tensor = call.tensors[slot])
            uses.push_back({slot, tensor->shape, *tensor->dtype, tensor->format});
    }
    return uses;
}

/// The API reads a transposed view where it lies, and inverts the flag.
void swap_matrix_axes(TensorUse& use) {
    use.axes.resize(use.shape.size());
    std::iota(use.axes.begin(), use.axes.end(), 0);
    std::reverse(use.axes.end() - 2, use.axes.end());
}

}  // namespace

MatmulPlan::MatmulPlan(Soc chip, Problem validated, TilingChoice chosen, bool k_stagger)
    : Plan(quant_matmul_operator().name(), std::move(chip)),
      problem(std::move(validated)),
      choice(std::move(chosen)),
      k_stagger(k_stagger) {
    uses = tensor_uses_of(problem);
}

void use_bank(Platform& platform, std::shared_ptr<const Bank> bank) {
    platform.loaded.set(qm::bank.name, std::move(bank));
}

MatmulPlan plan_matmul(const Platform& platform, const Call& call, const Overrides& overrides) {
    const DefaultFloatEnvironment environment;
    ValidCall valid = validate(call, platform.soc, platform.options.is_on(qm::allow_cann9));
    MatmulPlan plan(platform.soc, std::move(valid.problem), {}, !platform.options.is_on(qm::no_k_stagger));
    plan.warnings = std::move(valid.warnings);
    plan.mistakes = std::move(valid.mistakes);
    for (TensorUse& use : plan.uses) {
        if (use.slot.name == qm::x1.name && plan.problem.transpose_x1 != call.attributes.is_on(qm::transpose_x1))
            swap_matrix_axes(use);
        if (use.slot.name == qm::x2.name && plan.problem.transpose_x2 != call.attributes.is_on(qm::transpose_x2))
            swap_matrix_axes(use);
    }

    static const Bank no_bank;
    const auto* bank = std::any_cast<std::shared_ptr<const Bank>>(&platform.loaded[qm::bank.name]);
    TilingChoice& choice = plan.choice;
    choice = choose_tiling(plan.launched(), bank != nullptr ? **bank : no_bank);
    const Retiled retiled = retile(plan.launched(), choice.tiling, parse_tile(overrides, choice.tiling.kernel));
    const bool only_shown = retiled.only_unsafe && platform.only_lists;
    if (only_shown) plan.mistakes.push_back("this tiling can be listed but not run, since " + *retiled.fault);
    const Tiling& wanted = only_shown ? retiled.tiling : retiled.or_throw();
    if (wanted != choice.tiling)
        choice = {wanted, choice.path, "your changes to the vendor's tiling, which was " + choice.reason, false};
    std::ranges::move(suspected_faults(plan.launched(), choice.tiling), std::back_inserter(plan.warnings));
    plan.workspace_bytes = choice.tiling.workspace_bytes;
    return plan;
}

Program MatmulPlan::program() const { return generate_program(soc, problem, choice.tiling, k_stagger); }

Summary MatmulPlan::summary() const {
    const Tiling& tiling = choice.tiling;
    const TilerCase as_tiled = launched();
    Summary summary{
        .title = problem_text(problem),
        .kernel = name_of(tiling.kernel),
        .cores = tiling.used_cores,
        .pieces = fmt::format("blocks of {} x {} x {} (m, n, k)", tiling.base_m, tiling.base_n, tiling.base_k),
        .path = name_of(choice.path),
        .reason = choice.reason,
        .vendors = choice.vendors,
        .buffers = buffer_use(as_tiled, with_fitting_l0c(as_tiled, tiling)),
        .macs = problem.macs()};
    for (const TilingField& field : tiling_fields()) summary.tiling.set(field.name, tiling.*field.member);
    return summary;
}

Tensors MatmulPlan::random_inputs(std::uint64_t seed) const {
    const float typical_sum = typical_sum_of_products(problem.k) / (problem.is_int4() ? 16 * 16 : 1);
    const float scale = typical_output / typical_sum;
    const float bias = problem.int32_bias() ? typical_sum : typical_output;
    RandomTensors random(*this, seed);
    return {{qm::x1, random.uniform(qm::x1, 0, 0)},
            {qm::x2, random.uniform(qm::x2, 0, 0)},
            {qm::x2_scale, random.uniform(qm::x2_scale, scale / 2, scale)},
            {qm::x1_scale, random.uniform(qm::x1_scale, 0.5, 1.5)},
            {qm::bias, random.uniform(qm::bias, -bias, bias)}};
}

/// About scale words that are unlikely to do what was meant.
std::vector<std::string> MatmulPlan::input_warnings(const Tensors& inputs) const {
    if (!holds_scale_words(problem.x2_scale_dtype)) return {};
    const Tensor& words = inputs[qm::x2_scale];
    Count by_value = 0;
    Count not_finite = 0;
    Count offsets = 0;
    Count unsigned_words = 0;
    vectorised(best_host_isa(), [&, size = words.size(), bytes = words.bytes.data()] {
#pragma omp simd reduction(+ : by_value, not_finite, offsets, unsigned_words)
        for (Elements i = 0; i < size; ++i) {
            const ScaleWord word{load<std::uint64_t>(bytes, i)};
            by_value += word.looks_converted_by_value() ? 1 : 0;
            not_finite += std::isfinite(word.multiplier()) ? 0 : 1;
            offsets += word.offset() != 0 ? 1 : 0;
            unsigned_words += word.signed_output() ? 0 : 1;
        }
    });
    std::vector<std::string> found;
    if (by_value > 0) {
        found.push_back(
            fmt::format("{} scale words are small integers, so they scale by about 0: was a float converted to int64 "
                        "by value, not by its bits?",
                        by_value));
    }
    if (not_finite > 0)
        found.push_back(fmt::format(
            "{} scales are NaN or infinite, which a scale word turns into 0 or the largest output", not_finite));
    if (offsets > 0 && problem.out_dtype != DType::int8)
        found.emplace_back("the scale words carry an offset, which the device ignores unless the output is int8");
    if (unsigned_words > 0 && problem.out_dtype == DType::int8)
        found.push_back(fmt::format("{} scale words have bit 46 clear, which gives unsigned bytes in the int8 output",
                                    unsigned_words));
    return found;
}

std::string MatmulPlan::source_of_nan(const Tensors& inputs, Elements index) const {
    const Elements row = index / problem.n % problem.m;
    const Elements column = index % problem.n;
    for (const auto& [slot, place] : {std::pair{qm::x1_scale, row}, {qm::x2_scale, column}, {qm::bias, column}}) {
        const Tensor& tensor = inputs[slot];
        if (!tensor || !is_float(tensor.dtype)) continue;
        const Elements element = place % tensor.size();
        if (!std::isfinite(tensor.as_float(element)))
            return fmt::format("{}[{}] = {}", slot.api_name, element, tensor.as_float(element));
    }
    return "";
}

std::string problem_text(const Problem& problem) {
    std::string text = fmt::format("m {}, k {}, n {}", problem.m, problem.k, problem.n);
    if (problem.batches() > 1) text += fmt::format(", batch {}", fmt::join(problem.out_batch(), "x"));
    for (const auto& [applies, trait] : {std::pair{problem.is_int4(), "A4W4"},
                                         {problem.transpose_x1, "x1 transposed"},
                                         {problem.transpose_x2, "x2 transposed"},
                                         {problem.x2_format == Format::nd, "ND weight"},
                                         {problem.per_token, "per-token"},
                                         {!problem.per_channel, "per-tensor"}}) {
        if (applies) text += fmt::format(", {}", trait);
    }
    if (problem.bias_dtype) text += fmt::format(", {} bias", name_of(*problem.bias_dtype));
    return fmt::format("{}, {} out", text, name_of(problem.out_dtype));
}

}  // namespace cubesim
