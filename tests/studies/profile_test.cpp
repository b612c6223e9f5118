#include <sstream>

#include "kernels/quant_matmul/matmul_plan.hpp"
#include "kernels/quant_matmul/operator.hpp"
#include "studies/correlate/measured_call.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/programs.hpp"
#include "traces/profile_writer.hpp"

namespace cubesim {
namespace {

Profile profile_in(const std::string& text) {
    std::istringstream input(text);
    return read_profile(input, interest_in(nullptr));
}

Problem first_problem(const Profile& profile, const Soc& soc = builtin_soc("910B3")) {
    return problem_of(request_for(profile.measurements.at(0).what, soc, {}).call);
}

Problem problem_in(const std::string& shapes, const std::string& types, const std::string& out,
                   const std::string& out_type) {
    return first_problem(profile_in(
        "Name,Type,Duration(us),Input Shapes,Input Data Types,Input Formats,Output Shapes,Output Data Types\n" +
        csv_line({"x", "QuantBatchMatmulV3", "5", shapes, types, "ND;FRACTAL_NZ;ND;ND", out, out_type})));
}

TEST(Profile, ARowThatWeWriteReadsBackAsTheSameProblem) {
    std::mt19937_64 random(5);
    for (int run = 0; run < 500; ++run) {
        const Soc soc = load_soc(run % 3 == 0 ? "310P3" : "910B2");
        Problem problem = test::random_problem(soc, random, 70);
        problem.x1_format = Format::nd;
        LaunchDescription launch = MatmulPlan(soc, problem).launch_description();
        launch.attributes = {{"group_sizes", "3,0,130"}, {"mode", "x"}};
        const Timing timing{.duration_us = 12.5, .counters = {.block_dim = 3, .aicore_time_us = 10, .mac_us = 4}};
        const Profile profile = profile_in(profile_header() + profile_row({soc, launch, timing, run % 2 == 0}));
        ASSERT_EQ(profile.measurements.size(), 1U) << test::describe(problem, {});
        ASSERT_EQ(test::describe(first_problem(profile, soc), {}), test::describe(problem, {}));
        const auto& [what, tally] = profile.measurements.front();
        ASSERT_EQ(std::tuple(what.soc, what.static_graph, what.launch.attributes),
                  std::tuple(soc.name, run % 2 == 0, launch.attributes));
        ASSERT_EQ(
            std::tuple(tally.median_us(), tally.mean_counters().at("mac_us"), tally.mean_counters().at("block_dim")),
            std::tuple(12.5, 4, 3));
    }
}

TEST(Profile, InputsThatAreLeftOutAreToldApartByTypeAndLength) {
    const Problem token = problem_in("4,64;3,4,16,32;96;4", "INT8;INT8;DT_BF16;FLOAT", "4,96", "DT_BF16");
    EXPECT_TRUE(token.per_token && !token.bias_dtype && !token.transpose_x2);
    const Problem bias = problem_in("4,64;2,6,16,32;96;96", "INT8;INT8;FLOAT;FLOAT", "4,96", "DT_BF16");
    EXPECT_TRUE(!bias.per_token && bias.bias_dtype == DType::float32 && bias.transpose_x2);
    const Problem offset = problem_in("4,64;3,4,16,32;96;96", "INT8;INT8;;FLOAT", "4,96", "INT8");
    EXPECT_TRUE(!offset.per_token && !offset.bias_dtype && offset.x2_scale_dtype == DType::uint64);
}

TEST(Profile, WithoutAnOutputTheWeightAndItsScaleGiveN) {
    const Problem problem = problem_in("4,64;3,4,16,32;90", "INT8;INT8;UINT64", "", "");
    EXPECT_EQ(problem, (Problem{.m = 4, .k = 64, .n = 90}));
}

TEST(Profile, ATableReadsAlikeHoweverItWasSaved) {
    for (const char* text :
         {"m,k,n,duration_us\n1,64,32,2.5\n1,64,32,9\n1,64,32,1\nTotal,,,12.5\n",
          "\xEF\xBB\xBFM,K,N,Duration (\xC2\xB5s)\r\n\r\n1,64,32,2.5\r\n,,,\r\n",
          "My runs\n\nduration_us;n;k;m\n2,5;32;64;1", "name,m,k,n,latency_ms\nq_proj,1,64,32,0.0025\n",
          "m,k,n,total_ms,mean_us,p50_us,p99_us\n1,64,32,7,3,2.5,9\n", "m,k,n,duration_us\n1,64,32,\"2,5\"\n",
          "m\tk\tn\tduration_us\n 1 \t\"64\"\t32.0\t2.5\nm\tk\tn\tduration_us\n"}) {
        const Profile profile = profile_in(text);
        ASSERT_EQ(profile.measurements.size(), 1U) << text;
        EXPECT_EQ(first_problem(profile), (Problem{.m = 1, .k = 64, .n = 32}));
        EXPECT_DOUBLE_EQ(profile.measurements[0].tally.median_us(), 2.5);
        EXPECT_TRUE(profile.skipped.by_reason().empty());
    }
}

TEST(Profile, BadRowsAreCountedByReason) {
    const Profile profile = profile_in("m,k,n,duration_us\n1,2,3,nan\n1,2,3,-1\n1,2,3,0\n1,2,3,\"1,234.5\"\n1,2,3,1\n");
    EXPECT_EQ(profile.skipped.by_reason().size(), 3U);
    EXPECT_EQ(profile.skipped.count(SkippedLaunches::Why::unreadable), 4);
}

}  // namespace
}  // namespace cubesim
