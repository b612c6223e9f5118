#include "aclnnop/aclnn_ascend_quant.h"
#include "aclnnop/aclnn_ascend_quant_v3.h"
#include "aclnnop/aclnn_dynamic_quant.h"
#include "aclnnop/aclnn_dynamic_quant_v2.h"
#include "aclnnop/aclnn_quantize.h"
#include "tests/acl/device.hpp"

namespace cubesim::test {
namespace {

using Int8s = std::vector<std::int8_t>;

Blob halves_of(const std::vector<float>& values) {
    std::vector<aclFloat16> halves(values.size());
    std::ranges::transform(values, halves.begin(), aclFloatToFloat16);
    return blob_of(halves);
}

TEST(QuantizerApi, DynamicQuantReadsAStridedViewThroughBothVersions) {
    const Session session;
    const DeviceTensor x(halves_of({127, -1, 0.5, 254, 1.5, 5}), DType::float16, {{2, 3}, {1, 2}});
    const DeviceTensor smooth(halves_of({1, 1, 2}), DType::float16, {{3}});
    const DeviceTensor y({}, DType::int8, {{2, 3}}, 6);
    const DeviceTensor scale({}, DType::float32, {{2}}, 8);
    Planned plan;
    ASSERT_EQ(aclnnDynamicQuantGetWorkspaceSize(x.tensor, nullptr, y.tensor, scale.tensor, &plan.size, &plan.executor),
              0);
    ASSERT_EQ(plan.launch(aclnnDynamicQuant), 0);
    EXPECT_EQ(y.download(), blob_of(Int8s{127, 0, 2, 0, 127, 2}));
    EXPECT_EQ(scale.download(), blob_of(std::vector<float>{1, 2}));

    ASSERT_EQ(aclnnDynamicQuantV2GetWorkspaceSize(x.tensor, smooth.tensor, nullptr, -7, y.tensor, scale.tensor, nullptr,
                                                  &plan.size, &plan.executor),
              0);
    ASSERT_EQ(plan.launch(aclnnDynamicQuantV2), 0);
    EXPECT_EQ(y.download(), blob_of(Int8s{127, 0, 3, 0, 127, 5}));
    EXPECT_EQ(aclnnDynamicQuantV2GetWorkspaceSize(x.tensor, nullptr, nullptr, ACL_INT8, y.tensor, scale.tensor,
                                                  scale.tensor, &plan.size, &plan.executor),
              CUBESIM_ERR_NOT_MODELLED);
    EXPECT_EQ(aclnnDynamicQuantGetWorkspaceSize(x.tensor, nullptr, y.tensor, nullptr, &plan.size, &plan.executor),
              161001);
}

TEST(QuantizerApi, AnEmptyInputSucceedsWithoutALaunch) {
    const Session session({{"CHECK", "1"}, {"LOG", "1"}});
    const DeviceTensor x({}, DType::float16, {{0, 64}}, 32);
    const DeviceTensor y({}, DType::int8, {{0, 64}}, 32);
    const DeviceTensor scale({}, DType::float32, {{0}}, 32);
    Planned plan;
    testing::internal::CaptureStderr();
    EXPECT_EQ(aclnnDynamicQuantGetWorkspaceSize(x.tensor, nullptr, y.tensor, scale.tensor, &plan.size, &plan.executor),
              0);
    EXPECT_EQ(plan.launch(aclnnDynamicQuant), 0);
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(QuantizerApi, StaticQuantizersTakeTheirAttributes) {
    const Session session;
    const DeviceTensor x(halves_of({1.25, -1.25, 100}), DType::float16, {{1, 3}});
    const DeviceTensor scale(halves_of({2, 2, 2}), DType::float16, {{3}});
    const DeviceTensor offset(halves_of({1, 0, -100}), DType::float16, {{3}});
    const DeviceTensor zero_points(blob_of(Int8s{1, 0, -100}), DType::int8, {{3}});
    const DeviceTensor y({}, DType::int8, {{1, 3}}, 3);
    Planned plan;
    const auto plan_v3 = [&](bool twice, const char* rounding, int32_t type, int32_t axis) {
        return aclnnAscendQuantV3GetWorkspaceSize(x.tensor, scale.tensor, offset.tensor, twice, rounding, type, axis,
                                                  y.tensor, &plan.size, &plan.executor);
    };
    ASSERT_EQ(plan_v3(false, "round", ACL_INT8, -1), 0);
    ASSERT_EQ(plan.launch(aclnnAscendQuantV3), 0);
    EXPECT_EQ(y.download(), blob_of(Int8s{4, -2, 100}));
    ASSERT_EQ(plan_v3(true, "round", ACL_INT8, 1), 0);
    ASSERT_EQ(plan.launch(aclnnAscendQuantV3), 0);
    EXPECT_EQ(y.download(), blob_of(Int8s{6, -5, 127}));
    EXPECT_EQ(plan_v3(false, nullptr, ACL_INT8, -1), 161002);
    EXPECT_EQ(plan_v3(false, "round", 1000, -1), 161002);
    EXPECT_EQ(plan_v3(false, "round", ACL_INT8, 2), 161002);

    ASSERT_EQ(aclnnAscendQuantGetWorkspaceSize(x.tensor, scale.tensor, nullptr, false, "floor", ACL_INT8, y.tensor,
                                               &plan.size, &plan.executor),
              0);
    ASSERT_EQ(plan.launch(aclnnAscendQuant), 0);
    EXPECT_EQ(y.download(), blob_of(Int8s{2, -3, 127}));

    ASSERT_EQ(aclnnQuantizeGetWorkspaceSize(x.tensor, scale.tensor, zero_points.tensor, ACL_INT8, 1, y.tensor,
                                            &plan.size, &plan.executor),
              0);
    ASSERT_EQ(plan.launch(aclnnQuantize), 0);
    EXPECT_EQ(y.download(), blob_of(Int8s{2, -1, -50}));
}

}  // namespace
}  // namespace cubesim::test
