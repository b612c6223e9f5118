#include "tests/support/harness.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "kernels/quant_matmul/choose_tiling.hpp"
#include "kernels/quant_matmul/generate.hpp"
#include "kernels/quant_matmul/retile.hpp"
#include "kernels/quant_matmul/tiling_rules.hpp"
#include "model/check/hazard_check.hpp"

namespace cubesim::test {
namespace {

Count between(std::mt19937_64& random, Count lowest, Count highest) {
    return lowest + static_cast<Count>(random() % (highest - lowest + 1));
}
bool one_in(std::mt19937_64& random, Count odds) { return random() % odds == 0; }

template <class Value>
Value one_of(std::mt19937_64& random, const std::vector<Value>& values) {
    return values[random() % values.size()];
}

void choose_dtypes(Problem& problem, bool on_310p, std::mt19937_64& random) {
    using enum DType;
    problem.out_dtype = one_of<DType>(
        random, on_310p ? std::vector{float16, int8} : std::vector{float16, float16, int8, int32, bfloat16, bfloat16});
    problem.per_token = is_float(problem.out_dtype) && one_in(random, 2);
    const bool words = !problem.per_token && (problem.out_dtype == float16 || problem.out_dtype == int8);
    problem.x2_scale_dtype = one_of<DType>(random, words                          ? std::vector{uint64, int64}
                                                   : problem.out_dtype == float16 ? std::vector{float32}
                                                                                  : std::vector{float32, bfloat16});
    const bool float_bias = !on_310p && problem.needs_vector_epilogue();
    if (!one_in(random, 3))
        problem.bias_dtype = float_bias ? one_of<DType>(random, {int32, float32, problem.out_dtype}) : int32;
}

std::string random_settings(const TilerCase& problem, std::mt19937_64& random) {
    const Kernel kernel = one_of(random, kernels_for(problem));
    std::string settings = fmt::format(
        "kernel={},base_m={},base_n={},base_k={}", name_of(kernel), problem.m_alignment() * between(random, 1, 8),
        problem.n_alignment() * between(random, 1, one_in(random, 6) ? 16 : 5), 32 * between(random, 1, 4));
    const auto maybe = [&](const char* key, Count unit, Count highest, Count lowest = 1) {
        if (one_in(random, 2)) settings += fmt::format(",{}={}", key, unit * between(random, lowest, highest));
    };
    maybe("used_cores", 1, 5);
    if (variant_of(kernel).walk == Walk::bands) {
        maybe("swizzle_count", 1, 4);
        maybe("swizzle_direction", 1, 1, 0);
        return settings;
    }
    for (const auto& [deep, across, held] :
         {std::tuple{"step_ka", "step_m", "depth_a1"}, {"step_kb", "step_n", "depth_b1"}}) {
        const Count steps = one_of<Count>(random, {1, 2, 3, 4, 12});
        const Count blocks = one_of<Count>(random, {1, 1, 2, 3});
        settings += fmt::format(",{}={},{}={},{}={}", deep, steps, across, blocks, held,
                                steps * blocks * between(random, 1, 2));
    }
    maybe("db_l0c", 1, 2);
    maybe("iterate_order", 1, 1, 0);
    if (variant_of(kernel).mixed()) maybe("ub_calc_m", 1, 9);
    if (variant_of(kernel).walk == Walk::regions) {
        maybe("m_tile_block", 1, 3);
        maybe("n_tile_block", 1, 3);
        maybe("cal_order", 1, 2, 0);
    } else {
        maybe("single_core_m", 16, 12);
        maybe("single_core_n", 16, 24);
        if (kernel == Kernel::cube_split_k) settings += fmt::format(",single_core_k={}", 32 * between(random, 1, 4));
    }
    return settings;
}

}  // namespace

Tiling tiling_for(const Soc& soc, const Problem& problem, const std::string& settings) {
    const TilerCase launched(as_launched(problem, soc), soc);
    const Tiling vendors = choose_tiling(launched, {}).tiling;
    return retile(launched, vendors, parse_tile(parse_settings(settings, "tile"), vendors.kernel)).or_throw();
}

Blob modelled_output(const Soc& soc, const Inputs& inputs, const Tiling& tiling, const ValueOptions& options) {
    const Problem& problem = inputs.problem;
    const Program program = generate_program(soc, problem, tiling);
    check_program(soc, program);
    Inputs stored = inputs;
    if (problem.x1_format == Format::nz) stored.x1 = blocked(inputs.x1, problem.x1_shape(), std::byte{0x55});
    if (problem.x2_format == Format::nz) stored.x2 = blocked(inputs.x2, problem.x2_shape(), std::byte{0x7F});
    Blob out(problem.out_shape().bytes(Format::nd), std::byte{0xCD});
    execute_program({soc, program},
                    {stored.x1.data(), stored.x2.data(), stored.x2_scale.data(), stored.x1_scale.data(),
                     stored.bias.data(), out.data()},
                    options);
    return out;
}

testing::AssertionResult matches_reference(const Soc& soc, const Inputs& inputs, const Tiling& tiling,
                                           const ValueOptions& options) {
    std::string fault;
    try {
        const Blob ours = modelled_output(soc, inputs, tiling, options);
        const Blob expected = reference_output(
            inputs, {soc.is_310p(), tiling.kernel == Kernel::pertoken_opt, options.overflow == OverflowMode::saturate});
        if (ours == expected) return testing::AssertionSuccess();
        fault = fmt::format("element {} differs", (std::ranges::mismatch(ours, expected).in1 - ours.begin()) /
                                                      size_of(inputs.problem.out_dtype));
    } catch (const ProgramError& error) {
        fault = error.what();
    }
    return testing::AssertionFailure() << fault << "\n" << soc.name << " " << describe(inputs.problem, tiling);
}

Problem random_problem(const Soc& soc, std::mt19937_64& random, Elements longest) {
    const auto side = [&](Elements minimum) {
        const Elements size = between(random, minimum, one_in(random, 3) ? 40 : longest);
        return one_in(random, 4) ? round_up(size, 32) : size;
    };
    Problem problem{.m = one_in(random, 10) ? 1 : side(1), .k = side(2), .n = side(2)};
    choose_dtypes(problem, soc.is_310p(), random);
    if (soc.is_310p() && problem.bias_dtype && one_in(random, 4)) problem.m += 1024;
    problem.per_channel = !one_in(random, 4);
    problem.transpose_x1 = one_in(random, 4);
    // The 310P takes an NZ weight only if it was made from (n, k), and with a per-token scale no other.
    const bool plain_weight = one_in(random, 4) && !(soc.is_310p() && problem.per_token);
    problem.x2_format = plain_weight ? Format::nd : Format::nz;
    problem.transpose_x2 = one_in(random, 3) || (soc.is_310p() && !plain_weight);
    if (soc.is_310p() && problem.per_token && one_in(random, 5)) problem.x1_format = Format::nz;
    if (one_in(random, 4)) {
        using Batches = std::pair<Shape, Shape>;
        std::tie(problem.x1_batch, problem.x2_batch) =
            one_of<Batches>(random, {{{3}, {}}, {{2}, {2}}, {{}, {3}}, {{2, 1}, {3}}, {{1, 2}, {2, 1, 1}}});
        problem.batched_bias = problem.bias_dtype && problem.out_batch().size() == 1 && one_in(random, 2);
    }
    return problem;
}

Tiling random_tiling(const Soc& soc, const Problem& problem, std::mt19937_64& random) {
    const TilerCase launched(as_launched(problem, soc), soc);
    const Tiling vendors = choose_tiling(launched, {}).tiling;
    for (;;) {
        const std::vector<Setting> settings = parse_settings(random_settings(launched, random), "tile");
        const Retiled drawn = retile(launched, vendors, parse_tile(settings, vendors.kernel));
        if (!drawn.fault) return drawn.tiling;
    }
}

std::string describe(const Problem& problem, const Tiling& tiling) {
    std::string text = fmt::format(
        "m{} k{} n{} batches [{}] [{}] transposes {:d}{:d} nz {:d}{:d} scale {} per-channel {:d} per-token {:d} bias "
        "{} out {}: {}",
        problem.m, problem.k, problem.n, fmt::join(problem.x1_batch, ","), fmt::join(problem.x2_batch, ","),
        problem.transpose_x1, problem.transpose_x2, problem.x1_format == Format::nz, problem.x2_format == Format::nz,
        name_of(problem.x2_scale_dtype), problem.per_channel, problem.per_token,
        problem.bias_dtype ? name_of(*problem.bias_dtype) : "none", name_of(problem.out_dtype), name_of(tiling.kernel));
    for (const TilingField& field : tiling_fields()) {
        if (!field.derived() && tiling.*field.member != 0)
            text += fmt::format(",{}={}", field.name, tiling.*field.member);
    }
    return text;
}

}  // namespace cubesim::test
