// A better chip or a warmer cache never makes a call slower, but for the jitter of cores that meet in another order.
#include "kernels/quant_matmul/generate.hpp"
#include "model/chip/soc_parameters.hpp"
#include "sim/simulator.hpp"
#include "tests/support/harness.hpp"

namespace cubesim {
namespace {

constexpr double allowed_jitter = 1.02;

/// Layers of the sizes that models have, where cores compete for memory, and small ragged ones.
Problem random_layer(const Soc& soc, std::mt19937_64& random) {
    Problem problem = test::random_problem(soc, random, 260);
    if (random() % 3 == 0) return problem;
    problem.x1_batch = problem.x2_batch = {};
    problem.batched_bias = false;
    problem.m = 1 + static_cast<Elements>(random() % (random() % 2 == 0 ? 64 : 600));
    problem.k = 256 * (1 + static_cast<Elements>(random() % 16));
    problem.n = 256 * (1 + static_cast<Elements>(random() % 16));
    return problem;
}

template <class Check>
void for_random_layers(int count, Check check) {
    std::mt19937_64 random(11);
    for (int run = 0; run < count; ++run) {
        const Soc soc = load_soc(std::array{"310P3", "910B2", "910B4", "910_9362"}[run % 4]);
        const Problem problem = random_layer(soc, random);
        const Tiling tiling = test::tiling_for(soc, problem);
        SCOPED_TRACE(soc.name + " " + test::describe(problem, tiling));
        check(soc, generate_program(soc, problem, tiling), random);
    }
}

TEST(Monotonic, MoreBandwidthOrLessLatencyNeverCostsTime) {
    std::vector<std::pair<Parameter, bool>> parameters;  // with whether more is better
    for (const Parameter& parameter : soc_parameters()) {
        if (parameter.key == "dram_gb_s" || parameter.key.ends_with("_per_cycle"))
            parameters.emplace_back(parameter, true);
        if (parameter.key.ends_with("_latency") || parameter.key.ends_with("_ns"))
            parameters.emplace_back(parameter, false);
    }
    for_random_layers(240, [&](const Soc& soc, const Program& program, std::mt19937_64& random) {
        const double before = simulate_program(soc, program).duration_us;
        for (int change = 0; change < 3; ++change) {
            const auto& [parameter, more_is_better] = parameters[random() % parameters.size()];
            const double factor = std::array{1.05, 1.3, 3.0}[change];
            Soc better = soc;
            set_parameter(better, parameter.key, parameter.of(soc) * (more_is_better ? factor : 1 / factor));
            EXPECT_LE(simulate_program(better, program).duration_us, before * allowed_jitter)
                << parameter.key << " " << parameter.of(better);
        }
    });
}

/// Write-backs are left out, since the options also decide whether L2 starts full of them.
void expect_warmer_is_never_slower(Soc soc, const Program& program) {
    soc.write_back_cost = 0;
    const Timing coldest = simulate_program(soc, program, {.cold_activations = true});
    const Timing usual = simulate_program(soc, program);
    const Timing only_weights = simulate_program(soc, program, {.warm_weights = true, .cold_activations = true});
    const Timing warmest = simulate_program(soc, program, {.warm_weights = true});
    for (const Timing* between : {&usual, &only_weights}) {
        EXPECT_LE(between->duration_us, coldest.duration_us * allowed_jitter);
        EXPECT_LE(between->total_us(), coldest.total_us() * allowed_jitter);
        EXPECT_LE(warmest.duration_us, between->duration_us * allowed_jitter);
        EXPECT_LE(warmest.total_us(), between->total_us() * allowed_jitter);
    }
}

TEST(Monotonic, AWarmerCacheNeverCostsTime) {
    for_random_layers(160, [](const Soc& soc, const Program& program, std::mt19937_64& /*random*/) {
        expect_warmer_is_never_slower(soc, program);
    });
}

TEST(Monotonic, NorWhereAnInputAndItsConvertedCopyDoNotBothFitInL2) {
    const Soc soc = load_soc("310P3");
    for (const Problem& problem :
         {Problem{.m = 16, .k = 3072, .n = 5120, .transpose_x2 = true, .x2_format = Format::nd},
          Problem{.m = 3212, .k = 5120, .n = 22, .transpose_x2 = true, .bias_dtype = DType::int32},
          Problem{.m = 3212,
                  .k = 5120,
                  .n = 22,
                  .transpose_x2 = true,
                  .x2_format = Format::nd,
                  .bias_dtype = DType::int32}}) {
        SCOPED_TRACE(problem.m);
        expect_warmer_is_never_slower(soc, generate_program(soc, problem, test::tiling_for(soc, problem)));
    }
}

}  // namespace
}  // namespace cubesim
