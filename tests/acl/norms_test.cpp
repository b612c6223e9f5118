#include "aclnnop/aclnn_add_rms_norm_quant_v2.h"
#include "aclnnop/aclnn_dequant_swiglu_quant.h"
#include "aclnnop/aclnn_dequant_swiglu_quant_v2.h"
#include "tests/acl/device.hpp"

namespace cubesim::test {
namespace {

TEST(DequantSwigluApi, ReadsTheGroupsAtTheLaunchAndLeavesLaterRowsAlone) {
    const Session session;
    // The SiLU of 32 is 32, so a row's scale is the product of its weight scales times 32 / 127.
    std::vector<std::int32_t> sums(3 * 128, 32);
    for (std::size_t row = 0; row < 3; ++row) std::fill_n(&sums[row * 128 + 64], 64, 127);
    std::vector<float> channels(2 * 128, 1);
    std::fill_n(&channels[128], 128, 2);
    const DeviceTensor x(blob_of(sums), DType::int32, {{3, 128}});
    const DeviceTensor weight_scale(blob_of(channels), DType::float32, {{2, 128}});
    const DeviceTensor tokens(blob_of(std::vector<float>(3, 1)), DType::float32, {{3}});
    const DeviceTensor groups(blob_of(Shape{1, 1}), DType::int64, {{2}});
    const DeviceTensor y({}, DType::int8, {{3, 64}}, 3 * 64);
    const DeviceTensor scale(blob_of(std::vector<float>(3, -1)), DType::float32, {{3}});
    std::string dynamic = "dynamic";
    Planned plan;
    const auto first_version = [&](char* mode) {
        return aclnnDequantSwigluQuantGetWorkspaceSize(x.tensor, weight_scale.tensor, tokens.tensor, nullptr, nullptr,
                                                       nullptr, groups.tensor, true, mode, y.tensor, scale.tensor,
                                                       &plan.size, &plan.executor);
    };
    ASSERT_EQ(first_version(dynamic.data()), 0);
    ASSERT_EQ(plan.launch(aclnnDequantSwigluQuant), 0);
    EXPECT_EQ(scale.download(), blob_of(std::vector<float>{32, 128, -1}));
    EXPECT_EQ(first_version(nullptr), CUBESIM_ERR_NOT_MODELLED);

    const auto with_limit = [&](double limit) {
        return aclnnDequantSwigluQuantV2GetWorkspaceSize(
            x.tensor, weight_scale.tensor, tokens.tensor, nullptr, nullptr, nullptr, groups.tensor, true,
            dynamic.data(), ACL_INT8, nullptr, -1, 1, limit, 1, 0, y.tensor, scale.tensor, &plan.size, &plan.executor);
    };
    ASSERT_EQ(with_limit(127), 0);
    ASSERT_EQ(plan.launch(aclnnDequantSwigluQuantV2), 0);
    EXPECT_EQ(scale.download(), blob_of(std::vector<float>{32, 64, -1}));
    EXPECT_EQ(with_limit(NAN), 561103);
}

TEST(AddRmsNormQuantApi, WritesTheValuesAndTheSumButNotTheSecondOutput) {
    const Session session;
    const auto bfloat16s = [](std::vector<float> values) {
        std::vector<std::uint16_t> bits(values.size());
        std::ranges::transform(values, bits.begin(), [](float value) { return std::bit_cast<unsigned>(value) >> 16; });
        return blob_of(bits);
    };
    const DeviceTensor x1(bfloat16s({1, -5}), DType::bfloat16, {{1, 2}});
    const DeviceTensor x2(bfloat16s({3, 1}), DType::bfloat16, {{1, 2}});
    const DeviceTensor gamma(bfloat16s({2, 3}), DType::bfloat16, {{2}});
    const DeviceTensor scales(bfloat16s({0.125, 0.25}), DType::bfloat16, {{2}});
    const DeviceTensor zero_points(bfloat16s({1, 0}), DType::bfloat16, {{2}});
    const DeviceTensor y1({}, DType::int8, {{1, 2}}, 2);
    const DeviceTensor y2(blob_of(std::vector<std::int8_t>{9, 9}), DType::int8, {{1, 2}});
    const DeviceTensor sum({}, DType::bfloat16, {{1, 2}}, 4);
    Planned plan;
    const auto first_phase = [&](aclTensor* norm) {
        return aclnnAddRmsNormQuantV2GetWorkspaceSize(x1.tensor, x2.tensor, gamma.tensor, scales.tensor, nullptr,
                                                      zero_points.tensor, nullptr, nullptr, -1, 1e-6, true, y1.tensor,
                                                      y2.tensor, sum.tensor, norm, &plan.size, &plan.executor);
    };
    ASSERT_EQ(first_phase(nullptr), 0);
    ASSERT_EQ(plan.launch(aclnnAddRmsNormQuantV2), 0);
    EXPECT_EQ(y1.download(), blob_of(std::vector<std::int8_t>{17, -12}));
    EXPECT_EQ(y2.download(), blob_of(std::vector<std::int8_t>{9, 9}));
    EXPECT_EQ(sum.download(), bfloat16s({4, -4}));
    EXPECT_EQ(first_phase(sum.tensor), 161001);
}

}  // namespace
}  // namespace cubesim::test
