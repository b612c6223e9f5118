#include "aclnnop/aclnn_grouped_matmul_swiglu_quant_weight_nz.h"
#include "aclnnop/aclnn_grouped_matmul_swiglu_quant_weight_nz_tensor_list.h"
#include "aclnnop/aclnn_grouped_matmul_swiglu_quant_weight_nz_v2.h"
#include "tests/acl/device.hpp"
#include "tests/support/swiglu.hpp"

namespace cubesim::test {
namespace {

/// Three experts and room for 12 rows, of which 7 are used.
struct SwigluOnDevice {
    static constexpr std::byte untouched{0xA5};

    void expect_output(float limit) const { expect_output(inputs.output(limit)); }
    void expect_output(const QuantizedRows& expected) const {
        for (auto [tensor, bytes] :
             {std::pair{&out, blob_of(expected.values)}, {&out_scale, blob_of(expected.scales)}}) {
            bytes.resize(tensor->download().size(), untouched);
            EXPECT_EQ(tensor->download(), bytes);
        }
    }

    SwigluInputs inputs{12, 64, 128, {3, 0, 4}, 1};
    Blob blocks = blocked(blob_of(inputs.weight), {3, 64, 128}, {});
    DeviceTensor x{blob_of(inputs.x), DType::int8, {{12, 64}}};
    DeviceTensor x_scale{blob_of(inputs.x_scale), DType::float32, {{12}}};
    DeviceTensor groups{blob_of(inputs.totals()), DType::int64, {{3}}};
    DeviceTensor out{Blob(768, untouched), DType::int8, {{12, 64}}};
    DeviceTensor out_scale{Blob(48, untouched), DType::float32, {{12}}};
    Planned planned;
};

TEST(GroupedSwigluApi, TakesAWeightByItsStorageAndWritesOnlyTheGroupsRows) {
    const Session session({{"STRICT", "1"}, {"CHECK", "1"}});
    const Shape storage{3, 4, 4, 16, 32};
    for (const Shape& view : {Shape{3, 64, 128}, storage}) {
        SwigluOnDevice call;
        const DeviceTensor weight(call.blocks, DType::int8, {view, {}, 0, storage});
        const DeviceTensor scale(blob_of(call.inputs.weight_scale), DType::float32, {{3, 128}});
        ASSERT_EQ(
            aclnnGroupedMatmulSwigluQuantWeightNZGetWorkspaceSize(
                call.x.tensor, weight.tensor, nullptr, nullptr, scale.tensor, call.x_scale.tensor, call.groups.tensor,
                1.5, call.out.tensor, call.out_scale.tensor, nullptr, &call.planned.size, &call.planned.executor),
            0)
            << recent_error();
        ASSERT_EQ(call.planned.launch(aclnnGroupedMatmulSwigluQuantWeightNZ), 0) << recent_error();
        call.expect_output(1.5);
    }
}

TEST(GroupedSwigluApi, TakesATensorForEachExpertAndFollowsOneThatMoves) {
    const Session session({{"STRICT", "1"}, {"CHECK", "1"}});
    SwigluOnDevice call;
    DeviceList weights(call.blocks, 3, DType::int8, {{64, 128}, {}, 0, {4, 4, 16, 32}});
    const DeviceList scales(blob_of(call.inputs.weight_scale), 3, DType::float32, {{128}});
    const auto plan_with = [&](const DeviceList& scale) {
        return aclnnGroupedMatmulSwigluQuantWeightNzTensorListGetWorkspaceSize(
            call.x.tensor, weights.list, nullptr, nullptr, scale.list, call.x_scale.tensor, call.groups.tensor, 0,
            call.out.tensor, call.out_scale.tensor, nullptr, &call.planned.size, &call.planned.executor);
    };
    EXPECT_TRUE(fails(plan_with({Blob(1024), 2, DType::float32, {{128}}}), ACLNN_ERR_PARAM_INVALID,
                      {"weightScale is one of 2"}));
    ASSERT_EQ(plan_with(scales) + aclSetAclOpExecutorRepeatable(call.planned.executor), 0) << recent_error();
    ASSERT_EQ(call.planned.launch(aclnnGroupedMatmulSwigluQuantWeightNzTensorList), 0) << recent_error();
    call.expect_output(0);

    // The last expert gets the first one's weight.
    ASSERT_EQ(aclSetDynamicInputTensorAddr(call.planned.executor, 1, 2, weights.list, weights.members.front().memory),
              0);
    std::copy_n(call.inputs.weight.begin(), 8192, call.inputs.weight.begin() + 16384);
    ASSERT_EQ(call.planned.launch(aclnnGroupedMatmulSwigluQuantWeightNzTensorList), 0) << recent_error();
    call.expect_output(0);
    EXPECT_EQ(aclDestroyAclOpExecutor(call.planned.executor), 0);
}

TEST(GroupedSwigluApi, V2TakesAnInt4WeightAndLeavesXAlone) {
    const Session session({{"STRICT", "1"}, {"CHECK", "1"}});
    SwigluOnDevice call;
    const Int4SwigluInputs inputs(call.inputs);
    const DeviceList weight(blocked(blob_of(inputs.packed_weight), {3, 64, 64}, {}), 1, DType::int32,
                            {{3, 64, 16}, {}, 0, {3, 2, 4, 16, 8}});
    const DeviceList scale(blob_of(inputs.words), 1, DType::uint64, {{3, 128}});
    const DeviceList assist(blob_of(inputs.assist), 1, DType::float32, {{3, 128}});
    const auto plan = [&](const aclTensorList* scales, const aclTensorList* assists, int64_t dequant_mode,
                          int64_t list_type) {
        return aclnnGroupedMatmulSwigluQuantWeightNzV2GetWorkspaceSize(
            call.x.tensor, weight.list, scales, assists, nullptr, call.x_scale.tensor, nullptr, call.groups.tensor,
            dequant_mode, 0, 0, list_type, nullptr, 2, call.out.tensor, call.out_scale.tensor, &call.planned.size,
            &call.planned.executor);
    };
    EXPECT_TRUE(fails(plan(assist.list, assist.list, 0, 0), ACLNN_ERR_PARAM_INVALID, {"S4", "zero-extend"}));
    EXPECT_TRUE(fails(plan(scale.list, nullptr, 0, 0), CUBESIM_ERR_NOT_MODELLED, {"no assist bias"}));
    EXPECT_TRUE(fails(plan(scale.list, assist.list, 1, 0), CUBESIM_ERR_NOT_MODELLED, {"groups of k"}));
    EXPECT_TRUE(fails(plan(scale.list, assist.list, 0, 2), ACLNN_ERR_INNER_NULLPTR, {"S5", "groupListType is 2"}));
    ASSERT_EQ(plan(scale.list, assist.list, 0, 0), 0) << recent_error();
    ASSERT_EQ(call.planned.launch(aclnnGroupedMatmulSwigluQuantWeightNzV2), 0) << recent_error();
    call.expect_output(inputs.output(2));
    EXPECT_EQ(call.x.download(), blob_of(inputs.x));
}

}  // namespace
}  // namespace cubesim::test
