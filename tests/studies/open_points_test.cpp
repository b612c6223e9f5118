// What cubesim assumes where only a device can tell, through the whole modelled chip. See docs/reference/numerics.md.
#include <gtest/gtest.h>

#include "model/chip/soc_parameters.hpp"
#include "studies/probe/cases.hpp"
#include "studies/run/planning.hpp"

namespace cubesim {
namespace {

LoadedPlan load_point(const Soc& soc, const ProbeCase& point) {
    const std::array names{"m", "k", "n", "transpose_x2", "x2_scale_dtype", "per_token", "bias_dtype", "out_dtype"};
    const std::vector<std::string_view> sizes = split(point.sizes, ' ');
    Request request;
    for (std::size_t index = 0; index < names.size(); ++index) set_field(request, names[index], sizes.at(index));
    return {make_plan(request, {soc}), point.inputs};
}

std::map<std::string, std::uint64_t> answers_on(const Soc& soc, OverflowMode overflow = OverflowMode::inf_nan) {
    std::map<std::string, std::uint64_t> answers;
    for (const ProbeCase& point : open_point_cases(soc)) {
        const LoadedPlan call = load_point(soc, point);
        check_hazards(*call.plan);
        answers[point.name] = call.compute({.overflow = overflow})["out"].bits(1);
    }
    return answers;
}

const std::map<std::string, std::uint64_t> assumed_answers{
    {"O1-1", 0xEC01},     {"O1-2", 0x6C01},     {"O2-1", 0x428E},  {"O3-1", 0x7444},  {"O3-2", 0x6800},
    {"O4-1", 0x7BFF},     {"O5-1", 1},          {"O5-2", 2},       {"O5-3", 55},      {"O6-1", 0x67D0},
    {"O7-1", 0x00},       {"O7-2", 0xC8},       {"O8-1", 0x8000},  {"O8-2", 0x0001},  {"O8-3", 0x0008},
    {"O9-1", 0x7FFFFFFF}, {"O9-2", 0x7FFFFFFF}, {"O10-1", 0xC400}, {"O11-1", 0x7BFF}, {"O11-2", 0x0000},
    {"O12-1", 0x7FFF},    {"O13-1", 0x4C01},    {"O14-1", 0x4000},
};

TEST(OpenPoints, HaveTheirDefaultsOnA2) { EXPECT_EQ(answers_on(load_soc("910B3")), assumed_answers); }

TEST(OpenPoints, HaveThemOnThe310pWhereItHasTheTypes) {
    const auto answers = answers_on(load_soc("310P3"));
    EXPECT_EQ(answers.size(), 17U);
    for (const auto& [name, bits] : answers) EXPECT_EQ(bits, assumed_answers.at(name)) << name;
}

TEST(OpenPoints, SaturationModeChangesOnlyTheNan) {
    auto expected = assumed_answers;
    expected["O12-1"] = 0;
    EXPECT_EQ(answers_on(load_soc("910B3"), OverflowMode::saturate), expected);
}

TEST(OpenPoints, The310pCanKeepSixteenBitsOfItsSums) {
    Soc soc = load_soc("310P3");
    set_parameters(soc, "sum_significant_bits=16");
    EXPECT_EQ(answers_on(soc).at("O1-1"), 0xEC00U);
}

}  // namespace
}  // namespace cubesim
