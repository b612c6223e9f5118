#include <sstream>

#include "base/error.hpp"
#include "base/error_statistics.hpp"
#include "base/files/csv.hpp"
#include "kernels/quant_matmul/profiler_row.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/programs.hpp"
#include "traces/profile_reader.hpp"
#include "traces/profile_writer.hpp"

namespace cubesim {
namespace {

Profile profile_in(const std::string& text) {
    std::istringstream input(text);
    return read_profile(input, Family::atlas_a2);
}

const std::string kernel_details =
    "Name,Type,Duration(us),Input Shapes,Input Data Types,Input Formats,Output Shapes,Output Data Types,Output "
    "Formats\n";

Problem problem_in(const std::string& shapes, const std::string& types, const std::string& out,
                   const std::string& out_type) {
    const Profile profile = profile_in(kernel_details + csv_line({"x", "QuantBatchMatmulV3", "5", shapes, types,
                                                                  "ND;FRACTAL_NZ;ND;ND", out, out_type, "ND"}));
    return profile.measurements.at(0).problem;
}

TEST(Profile, ARowThatWeWriteReadsBackAsTheSameProblem) {
    std::mt19937_64 random(5);
    for (int run = 0; run < 500; ++run) {
        const Soc soc = load_soc(run % 3 == 0 ? "310P3" : "910B2");
        Problem problem = test::random_problem(soc, random, 70);
        problem.x1_format = Format::nd;
        const Timing timing{.duration_us = 12.5, .counters = {.block_dim = 3, .aicore_time_us = 10, .mac_us = 4}};
        const Profile profile = profile_in(profile_header() + profile_row({soc, launch_description(problem), timing}));
        ASSERT_EQ(profile.measurements.size(), 1U) << test::describe(problem, {});
        const Measurement& measured = profile.measurements.front();
        ASSERT_EQ(test::describe(measured.problem, {}), test::describe(problem, {}));
        ASSERT_EQ(std::tuple(measured.soc, measured.duration_us, measured.counters.at("mac_us"),
                             measured.counters.at("block_dim")),
                  std::tuple(soc.name, 12.5, 4, 3));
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

TEST(Profile, ATableReadsAlikeHoweverItWasSaved) {
    for (const char* text :
         {"m,k,n,duration_us\n1,64,32,2.5\n1,64,32,9\n1,64,32,1\n",
          "\xEF\xBB\xBFM,K,N,Duration (us)\r\n\r\n1,64,32,2.5\r\n,,,\r\n", "My runs\n\nduration_us;n;k;m\n2,5;32;64;1",
          "m\tk\tn\tduration_us\n 1 \t\"64\"\t32.0\t2.5\nm\tk\tn\tduration_us\n"}) {
        const Profile profile = profile_in(text);
        ASSERT_EQ(profile.measurements.size(), 1U) << text;
        EXPECT_EQ(profile.measurements[0].problem, (Problem{.m = 1, .k = 64, .n = 32}));
        EXPECT_EQ(profile.measurements[0].duration_us, 2.5);
        EXPECT_TRUE(profile.skipped.empty());
    }
}

TEST(Profile, BadRowsAreCountedByReasonAndBadFilesRefused) {
    const Profile profile = profile_in("m,k,n,duration_us\n1,2,3,nan\n1,2,3,-1\n1,2,3,0\nx,2,3,1\n");
    EXPECT_EQ(profile.skipped.size(), 3U);
    EXPECT_THAT([] { profile_in("a,b\n1,2\n"); }, test::throws_with<InputError>("header"));
    EXPECT_THAT([] { profile_in("m,k,n,duration_us\n\"" + std::string(6 * mib, 'x')); },
                test::throws_with<InputError>("quote left open"));
}

TEST(Csv, TextStaysText) { EXPECT_EQ(csv_line({"=1+1", "-2.5", "a,\"b\"", "@x"}), "'=1+1,-2.5,\"a,\"\"b\"\"\",'@x\n"); }

TEST(ErrorStatistics, AreOfMagnitudes) {
    const ErrorStatistics statistics = error_statistics({-10, 1, 2, -3});
    EXPECT_EQ(std::tuple(statistics.mean, statistics.median, statistics.worst), std::tuple(4, 2.5, 10));
    EXPECT_NEAR(statistics.p90, 7.9, 1e-9);
}

}  // namespace
}  // namespace cubesim
