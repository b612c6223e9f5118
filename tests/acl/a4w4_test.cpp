#include "aclnnop/aclnn_ascend_quant_v3.h"
#include "aclnnop/aclnn_dynamic_quant.h"
#include "tests/acl/device.hpp"

namespace cubesim::test {
namespace {

constexpr std::uint32_t one_to_seven_and_zero = 0x07654321;

Blob float16_blob(const std::vector<float>& values) {
    std::vector<aclFloat16> halves(values.size());
    std::ranges::transform(values, halves.begin(), aclFloatToFloat16);
    return blob_of(halves);
}

/// The same memory under a descriptor of another type.
struct Int4View {
    Int4View(const DeviceTensor& bytes, const Shape& shape, const Shape& strides)
        : tensor(aclCreateTensor(shape.data(), shape.size(), ACL_INT4, strides.data(), 0, ACL_FORMAT_ND, shape.data(),
                                 shape.size(), bytes.memory)) {}
    Int4View(const Int4View&) = delete;
    ~Int4View() { aclDestroyTensor(tensor); }

    aclTensor* tensor;
};

TEST(A4w4Api, TheQuantizersWriteInt32OrInt4) {
    const Session session;
    const DeviceTensor x(float16_blob({2, 4, 6, 8, 10, 12, 14, 0}), DType::float16, {{1, 8}});
    const DeviceTensor half(float16_blob({0.5}), DType::float16, {{1}});
    const DeviceTensor scale({}, DType::float32, {{1}}, 4);
    for (const aclDataType type : {ACL_INT32, ACL_INT4}) {
        for (const bool is_dynamic : {true, false}) {
            const DeviceTensor words({}, DType::int32, {{1, 1}}, 4);
            const Int4View nibbles(words, {1, 8}, {8, 1});
            const aclTensor* y = type == ACL_INT32 ? words.tensor : nibbles.tensor;
            Planned plan;
            ASSERT_EQ(is_dynamic ? aclnnDynamicQuantGetWorkspaceSize(x.tensor, nullptr, y, scale.tensor, &plan.size,
                                                                     &plan.executor)
                                 : aclnnAscendQuantV3GetWorkspaceSize(x.tensor, half.tensor, nullptr, false, "round",
                                                                      type, -1, y, &plan.size, &plan.executor),
                      0);
            ASSERT_EQ(plan.launch(is_dynamic ? aclnnDynamicQuant : aclnnAscendQuantV3), 0);
            EXPECT_EQ(words.download(), blob_of(std::vector{one_to_seven_and_zero}));
        }
    }
}

TEST(A4w4Api, TheMatmulTakesInt32OrInt4AndATransposedView) {
    const Session session;
    // The weight's two columns, which are stored as rows, hold ones and -8 times the first value alone.
    const DeviceTensor x1(blob_of(std::vector{one_to_seven_and_zero, 0U}), DType::int32, {{1, 2}});
    const DeviceTensor x2(blob_of(std::vector{0x11111111U, 0U, 8U, 0U}), DType::int32, {{2, 2}, {1, 2}});
    const Int4View x1_values(x1, {1, 16}, {16, 1});
    const Int4View x2_values(x2, {16, 2}, {1, 16});
    const DeviceTensor channels(blob_of(std::vector{1.0F, 2.0F}), DType::float32, {{2}});
    const DeviceTensor token(blob_of(std::vector{0.5F}), DType::float32, {{1}});
    for (const auto& [left, right] : {std::pair{x1.tensor, x2.tensor}, {x1_values.tensor, x2_values.tensor}}) {
        const DeviceTensor out({}, DType::float16, {{1, 2}}, 4);
        Planned plan;
        ASSERT_EQ(aclnnQuantMatmulV5GetWorkspaceSize(left, right, token.tensor, channels.tensor, nullptr, nullptr,
                                                     nullptr, nullptr, nullptr, false, false, 0, out.tensor, &plan.size,
                                                     &plan.executor),
                  0);
        ASSERT_EQ(plan.launch(aclnnQuantMatmulV5), 0);
        EXPECT_EQ(out.download(), float16_blob({14, -8}));
    }
}

}  // namespace
}  // namespace cubesim::test
