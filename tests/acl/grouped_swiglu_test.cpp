#include "aclnnop/aclnn_grouped_matmul_swiglu_quant_weight_nz.h"
#include "aclnnop/aclnn_grouped_matmul_swiglu_quant_weight_nz_tensor_list.h"
#include "tests/acl/device.hpp"
#include "tests/support/swiglu.hpp"

namespace cubesim::test {
namespace {

/// Three experts and room for 12 rows, of which 7 are used.
struct SwigluOnDevice {
    static constexpr std::byte untouched{0xA5};

    void expect_output(float limit) const {
        const QuantizedRows expected = inputs.output(limit);
        for (auto [tensor, bytes] :
             {std::pair{&out, blob_of(expected.values)}, {&out_scale, blob_of(expected.scales)}}) {
            bytes.resize(tensor->download().size(), untouched);
            EXPECT_EQ(tensor->download(), bytes);
        }
    }

    SwigluInputs inputs{12, 32, 128, {3, 0, 4}, 1};
    Blob blocks = blocked(blob_of(inputs.weight), {3, 32, 128}, {});
    DeviceTensor x{blob_of(inputs.x), DType::int8, {{12, 32}}};
    DeviceTensor x_scale{blob_of(inputs.x_scale), DType::float32, {{12}}};
    DeviceTensor groups{blob_of(inputs.totals()), DType::int64, {{3}}};
    DeviceTensor out{Blob(768, untouched), DType::int8, {{12, 64}}};
    DeviceTensor out_scale{Blob(48, untouched), DType::float32, {{12}}};
    Planned planned;
};

TEST(GroupedSwigluApi, TakesAWeightByItsStorageAndWritesOnlyTheGroupsRows) {
    const Session session({{"STRICT", "1"}, {"CHECK", "1"}});
    const Shape storage{3, 4, 2, 16, 32};
    for (const Shape& view : {Shape{3, 32, 128}, storage}) {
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
    DeviceList weights(call.blocks, 3, DType::int8, {{32, 128}, {}, 0, {4, 2, 16, 32}});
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
    std::copy_n(call.inputs.weight.begin(), 4096, call.inputs.weight.begin() + 8192);
    ASSERT_EQ(call.planned.launch(aclnnGroupedMatmulSwigluQuantWeightNzTensorList), 0) << recent_error();
    call.expect_output(0);
    EXPECT_EQ(aclDestroyAclOpExecutor(call.planned.executor), 0);
}

}  // namespace
}  // namespace cubesim::test
