// Output bits against the naive reference. Every run here also passes the hazard check.
#include <set>

#include "kernels/quant_matmul/choose_tiling.hpp"
#include "kernels/quant_matmul/retile.hpp"
#include "kernels/quant_matmul/tiling_rules.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/reference_data.hpp"

namespace cubesim {
namespace {

using test::matches_reference;
using test::random_inputs;
using test::tiling_for;

ValueOptions any_host(std::mt19937_64& random) {
    return {static_cast<int>(1 + random() % 3), random() % 2 == 0 ? OverflowMode::inf_nan : OverflowMode::saturate,
            std::min(best_host_isa(), static_cast<HostIsa>(random() % 4))};
}

TEST(Values, TheVendorsTilingsAreBitExactOnRandomProblems) {
    std::mt19937_64 random(1);
    for (int run = 0; run < 500; ++run) {
        const Soc soc = load_soc(std::array{"910B3", "910_9382", "310P3"}[run % 3]);
        const Problem problem = test::random_problem(soc, random, run % 25 == 0 ? 1300 : 300);
        ASSERT_TRUE(matches_reference(soc, random_inputs(problem, run, run % 2 == 0), tiling_for(soc, problem),
                                      any_host(random)));
    }
}

TEST(Values, AnyLegalTilingOfAnyKernelGivesTheSameBits) {
    std::mt19937_64 random(2);
    std::set<Kernel> reached;
    for (int run = 0; run < 1200; ++run) {
        const Soc soc = load_soc(run % 3 == 0 ? "310P3" : "910B2");
        const Problem problem = test::random_problem(soc, random, 260);
        const Tiling tiling = test::random_tiling(soc, problem, random);
        // Split-K adds its slices with wrap-around, so it is exact only while the sums fit int32.
        const bool extreme = run % 2 == 0 && tiling.kernel != Kernel::cube_split_k;
        ASSERT_TRUE(matches_reference(soc, random_inputs(problem, run, extreme), tiling, any_host(random)));
        reached.insert(tiling.kernel);

        const TilerCase launched(as_launched(problem, soc), soc);
        const Tiling vendors = choose_tiling(launched, {}).tiling;
        const std::string settings = to_text(changes_between(launched, vendors, tiling));
        ASSERT_EQ(test::describe(problem, tiling_for(soc, problem, settings)), test::describe(problem, tiling))
            << settings;
    }
    EXPECT_EQ(reached.size(), 14U);
}

TEST(Values, EveryShapeGetsALegalTiling) {
    std::mt19937_64 random(3);
    for (int run = 0; run < 6000; ++run) {
        const Soc soc = load_soc(std::array{"910B3", "910B1", "910B4", "310P3", "310P1"}[run % 5]);
        const TilerCase problem(as_launched(test::random_problem(soc, random, run % 2 == 0 ? 30000 : 2500), soc), soc);
        const TilingChoice choice = choose_tiling(problem, {});
        ASSERT_EQ(tiling_fault(problem, with_fitting_l0c(problem, choice.tiling)), std::nullopt)
            << test::describe(problem, choice.tiling);
        ASSERT_EQ(unsafe_tiling_fault(problem, choice.tiling), std::nullopt) << test::describe(problem, choice.tiling);
        ASSERT_TRUE(choice.vendors || soc.is_310p()) << choice.reason << test::describe(problem, choice.tiling);
    }
}

TEST(Values, LongRunsOfBlocksPassEveryHandOff) {
    const Soc soc = load_soc("910B3");
    const Problem problem{
        .m = 40, .k = 64, .n = 1100, .x2_scale_dtype = DType::float32, .per_token = true, .out_dtype = DType::bfloat16};
    for (const char* kernel : {"pertoken_general", "pertoken_opt", "pertoken_basic", "pertoken_basic_1to2"}) {
        const int rows = kernel == std::string_view("pertoken_opt") ? 48 : 32;  // it takes only one row of blocks
        const Tiling tiling =
            tiling_for(soc, problem, fmt::format("base_m={},base_n=32,used_cores=1,kernel={}", rows, kernel));
        EXPECT_TRUE(matches_reference(soc, random_inputs(problem, 1, false), tiling));
    }
}

TEST(Values, SumsSaturateOnceWhenKAloneOverflowsThem) {
    const Soc soc = load_soc("910B3");
    const Problem problem{
        .m = 2, .k = 150000, .n = 2, .transpose_x1 = true, .x2_scale_dtype = DType::float32, .out_dtype = DType::int32};
    test::Inputs inputs = random_inputs(problem, 1, false);
    std::ranges::fill(inputs.x1, std::byte{0x80});
    // Column 0 stays above int32; column 1 passes it and comes back.
    for (Elements i = 0; i < 2 * problem.k; ++i)
        inputs.x2[i] = i % 2 == 1 && i > 2 * 136000 ? std::byte{0x7F} : std::byte{0x80};
    EXPECT_TRUE(matches_reference(soc, inputs, tiling_for(soc, problem)));
}

TEST(Values, StridesTooLongForOneInstructionAreSplit) {
    const Soc soc = load_soc("910B3");
    const Problem wide{
        .m = 3, .k = 40, .n = 70001, .x2_format = Format::nd, .x2_scale_dtype = DType::float32, .per_token = true};
    const Problem tall{.m = 3, .k = 70, .n = 70001, .transpose_x2 = true};
    for (const Problem& problem : {wide, tall})
        EXPECT_TRUE(matches_reference(soc, random_inputs(problem, 1, false), tiling_for(soc, problem)));
}

TEST(ValuesSlow, TheOneLayerWhoseX1TheApiConvertsOnA2) {
    const Soc soc = load_soc("910B3");
    const Problem problem{.m = 130, .k = 3696, .n = 8192};
    ASSERT_EQ(as_launched(problem, soc).x1_format, Format::nz);
    EXPECT_TRUE(matches_reference(soc, random_inputs(problem, 1, false), tiling_for(soc, problem)));
}

TEST(ValuesSlow, TheVendorsSystemTestShapesAreBitExact) {
    SKIP_WITHOUT_REFERENCE("data/shape_cases.csv");
    const Soc soc = load_soc("910B2");
    Count checked = 0;
    for (const test::Row& row : test::reference_table("data/shape_cases.csv")) {
        if (std::stod(row.at("macs")) > 1e9) continue;
        const Shape x1 = parse_shape(row.at("x1_shape"), "shape");
        const Shape x2 = parse_shape(row.at("x2_shape"), "shape");
        const Problem problem{.m = std::stoll(row.at("m")),
                              .k = std::stoll(row.at("k")),
                              .n = std::stoll(row.at("n")),
                              .x1_batch = {x1.begin(), x1.end() - 2},
                              .x2_batch = {x2.begin(), x2.end() - 2},
                              .transpose_x1 = row.at("transpose_x1") == "1",
                              .transpose_x2 = row.at("transpose_x2") == "1",
                              .x2_format = row.at("x2_format") == "ND" ? Format::nd : Format::nz,
                              .x2_scale_dtype = parse_dtype(row.at("x2_scale_dtype")),
                              .per_channel = row.at("x2_scale_shape") != "1",
                              .per_token = !row.at("x1_scale_shape").empty(),
                              .bias_dtype = row.at("bias_dtype").empty()
                                                ? std::nullopt
                                                : std::optional(parse_dtype(row.at("bias_dtype"))),
                              .batched_bias = parse_shape(row.at("bias_shape"), "shape").size() == 3,
                              .out_dtype = parse_dtype(row.at("out_dtype"))};
        EXPECT_TRUE(matches_reference(soc, random_inputs(problem, ++checked, false), tiling_for(soc, problem)))
            << row.at("id");
    }
    EXPECT_GT(checked, 519);
    RecordProperty("rows", static_cast<int>(checked));
}

}  // namespace
}  // namespace cubesim
