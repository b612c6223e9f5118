// Random, ragged, non-square data through the C API.
#include <future>

#include "kernels/quant_matmul/validation.hpp"
#include "tests/acl/device.hpp"
#include "tests/support/harness.hpp"

namespace cubesim::test {
namespace {

const Problem ragged{.m = 19, .k = 70, .n = 45, .bias_dtype = DType::int32};

Blob transposed(const Blob& matrix, Elements rows, Elements columns) {
    Blob result(matrix.size());
    for (Elements i = 0; i < rows * columns; ++i) result[i % columns * rows + i / columns] = matrix[i];
    return result;
}

Shape array_from(aclnnStatus (*get)(const aclTensor*, int64_t**, uint64_t*), const aclTensor* tensor) {
    int64_t* values = nullptr;
    uint64_t size = 0;
    EXPECT_EQ(get(tensor, &values, &size), 0);
    Shape shape(values, values + size);
    delete[] values;
    return shape;
}

TEST(AclOperators, RandomCallsGiveTheReferencesBits) {
    std::mt19937_64 random(8);
    for (const char* name : {"910B3", "310P3"}) {
        const Session session({{"SOC", name}, {"ALLOW_CANN9", "1"}, {"CHECK", "1"}});
        const Soc soc = load_soc(name);
        for (int run = 0; run < 60; ++run) {
            Problem problem = random_problem(soc, random, 150);
            problem.x1_format = Format::nd;
            const Inputs inputs = random_inputs(problem, run, run % 2 == 0);
            DeviceCall call(inputs);
            ASSERT_EQ(call.run(), 0) << recent_error();
            ASSERT_TRUE(
                call.out.download() ==
                reference_output(inputs, {soc.is_310p(), tiling_for(soc, problem).kernel == Kernel::pertoken_opt}))
                << describe(problem, {});
        }
    }
}

TEST(AclOperators, ViewsOfEveryKindAreReadAndWrittenThroughTheirStrides) {
    const Session session;
    const Inputs inputs = random_inputs(ragged, 1, false);
    const Blob expected = reference_output(inputs, {});
    DeviceCall call(inputs);
    Blob spaced(5 + 19 * 200);
    for (Elements i = 0; i < 19 * 70; ++i) spaced[5 + i / 70 * 200 + i % 70 * 2] = inputs.x1[i];
    const DeviceTensor x1_strided(spaced, DType::int8, {{19, 70}, {200, 2}, 5});
    const DeviceTensor x1_view(transposed(inputs.x1, 19, 70), DType::int8, {{19, 70}, {1, 19}});
    const DeviceTensor x2_view(transposed(inputs.x2, 70, 45), DType::int8, {{70, 45}, {1, 70}});
    const DeviceTensor out(Blob(2 * (3 + 19 * 50), std::byte{0xEE}), DType::float16, {{19, 45}, {50, 1}, 3});

    Planned plan;
    ASSERT_EQ(
        aclnnQuantMatmulV3GetWorkspaceSize(x1_strided.tensor, x2_view.tensor, call.x2_scale.tensor, nullptr,
                                           call.bias.tensor, false, false, out.tensor, &plan.size, &plan.executor),
        0);
    ASSERT_EQ(plan.launch(aclnnQuantMatmulV3), 0);
    Blob scattered(2 * (3 + 19 * 50), std::byte{0xEE});
    for (Elements i = 0; i < 19 * 90; ++i) scattered[6 + i / 90 * 100 + i % 90] = expected[i];
    EXPECT_TRUE(out.download() == scattered);

    ASSERT_EQ(
        aclnnQuantMatmulV4GetWorkspaceSize(x1_view.tensor, call.x2.tensor, call.x2_scale.tensor, nullptr, nullptr,
                                           call.bias.tensor, false, false, call.out.tensor, &plan.size, &plan.executor),
        0);
    ASSERT_EQ(plan.launch(aclnnQuantMatmulV4), 0);
    EXPECT_TRUE(call.out.download() == expected);
}

TEST(AclOperators, ConvertingAndThenTransposingWorksOnBothChipsAndTheOtherOrderOnlyOnA2) {
    const Inputs inputs = random_inputs({.m = 4, .k = 32, .n = 64}, 2, false);
    const Blob checkpoint = transposed(inputs.x2, 32, 64);
    for (const char* soc : {"910B3", "310P3"}) {
        const Session session({{"SOC", soc}, {"LOG", "1"}});
        DeviceCall call(inputs, false);
        const DeviceTensor weight(checkpoint, DType::int8, {{64, 32}});
        const Shape axes{-1, 0};
        const std::unique_ptr<aclIntArray, decltype(&aclDestroyIntArray)> dims(aclCreateIntArray(axes.data(), 2),
                                                                               aclDestroyIntArray);
        ASSERT_EQ(aclrtMemset(call.x2.memory, 2048, 0, 2048), 0);
        ASSERT_EQ(aclnnPermuteGetWorkspaceSize(weight.tensor, dims.get(), call.x2.tensor, &call.planned.size,
                                               &call.planned.executor),
                  0);
        ASSERT_EQ(call.planned.launch(aclnnPermute), 0);
        ASSERT_EQ(convert_to_nz(call.x2.tensor), 0);
        if (soc[0] == '9') {
            ASSERT_EQ(call.run(), 0);
            EXPECT_TRUE(call.out.download() == reference_output(inputs, {}));
        } else {
            EXPECT_EQ(call.run(), 561103);
            EXPECT_THAT(recent_error(),
                        testing::HasSubstr("convert the (64, 32) weight, then pass its transposed view"));
        }

        ASSERT_EQ(convert_to_nz(weight.tensor), 0);
        DeviceTensor view(weight.download(), DType::int8,
                          {{32, 64}, {1, 32}, 0, array_from(aclGetStorageShape, weight.tensor)});
        std::swap(call.x2.tensor, view.tensor);
        ASSERT_EQ(aclrtMemsetAsync(call.out.memory, 512, 0, 512, nullptr), 0);
        testing::internal::CaptureStderr();
        EXPECT_EQ(call.run(), 0);
        EXPECT_THAT(testing::internal::GetCapturedStderr(),
                    testing::HasSubstr(
                        "view (32, 64), strides (1, 32), storage (1, 4, 16, 32), transposeX2 false, in effect true"));
        EXPECT_TRUE(call.out.download() == reference_output(inputs, {}));
        EXPECT_EQ(array_from(aclGetViewShape, call.x2.tensor), (Shape{64, 32}));
    }
}

TEST(AclOperators, AnUnconvertedWeightIsScrambledWithAWarningOrRefused) {
    Inputs inputs = sensible_inputs(tiny_layer);
    Inputs as_read = inputs;
    for (Elements i = 0; i < 2048; ++i) inputs.x2[i] = static_cast<std::byte>(i % 64);
    for (Elements i = 0; i < 2048; ++i) as_read.x2[i] = inputs.x2[i % 64 / 32 * 1024 + i / 64 * 32 + i % 32];
    {
        const Session session;
        DeviceCall call(inputs, false);
        testing::internal::CaptureStderr();
        EXPECT_EQ(call.run() + call.run(), 0);
        EXPECT_THAT(testing::internal::GetCapturedStderr(),
                    testing::MatchesRegex(
                        "cubesim: warning: aclnnQuantMatmulWeightNzGetWorkspaceSize: x2 was never converted[^\n]*\n"));
        EXPECT_TRUE(call.out.download() == reference_output(as_read, {}));
        EXPECT_EQ(DeviceCall(random_inputs({.m = 4, .k = 17, .n = 16}, 3, false), false).run(), 161002);
        EXPECT_THAT(recent_error(), testing::HasSubstr("R3"));
    }
    const Session strict(std::map<std::string, std::string>{{"STRICT", "1"}});
    EXPECT_EQ(DeviceCall(inputs, false).run(), 161002);
    const DeviceTensor offset(Blob(4), DType::float32, {{1}});
    EXPECT_EQ(
        DeviceCall(random_inputs({.m = 4, .k = 32, .n = 64, .out_dtype = DType::int8}, 3, false)).plan(offset.tensor),
        161002);
    EXPECT_THAT(recent_error(), testing::HasSubstr("ignores x2Offset"));
}

TEST(AclOperators, AForgottenSecondPhaseIsNoticed) {
    const Session strict(std::map<std::string, std::string>{{"STRICT", "1"}});
    DeviceCall call(random_inputs(ragged, 3, false), false);
    Planned conversion;
    ASSERT_EQ(aclnnTransMatmulWeightGetWorkspaceSize(call.x2.tensor, &conversion.size, &conversion.executor), 0);
    EXPECT_EQ(call.run(), 161002);
    EXPECT_THAT(recent_error(), testing::HasSubstr("never converted"));

    ASSERT_EQ(call.plan(), 0);
    ASSERT_EQ(conversion.launch(aclnnTransMatmulWeight), 0);
    EXPECT_EQ(call.launch(), 0);
}

TEST(AclOperators, ARepeatableExecutorFollowsNewAddresses) {
    const Session session;
    Inputs inputs = random_inputs(ragged, 4, false);
    DeviceCall call(inputs);
    ASSERT_EQ(call.plan(), 0);
    ASSERT_EQ(aclSetAclOpExecutorRepeatable(call.planned.executor), 0);
    ASSERT_EQ(call.launch(), 0);
    inputs.x1 = random_inputs(ragged, 5, false).x1;
    const DeviceCall other(inputs);
    ASSERT_EQ(AclSetInputTensorAddr(call.planned.executor, 0, call.x1.tensor, other.x1.memory), 0);
    ASSERT_EQ(aclSetOutputTensorAddr(call.planned.executor, 0, call.out.tensor, other.out.memory), 0);
    ASSERT_EQ(call.launch(), 0);
    EXPECT_TRUE(other.out.download() == reference_output(inputs, {}));
    EXPECT_EQ(aclDestroyAclOpExecutor(call.planned.executor), 0);
    EXPECT_EQ(call.launch(), 161002);
    EXPECT_EQ(aclDestroyAclOpExecutor(nullptr), 561103);
}

TEST(AclOperators, AFreshDescriptorIsBoundByItsIndexWhichMustExist) {
    const Session session;
    DeviceCall call(random_inputs(ragged, 4, false));
    ASSERT_EQ(call.plan() + aclSetAclOpExecutorRepeatable(call.planned.executor), 0);
    aclOpExecutor* executor = call.planned.executor;
    EXPECT_TRUE(fails(aclSetInputTensorAddr(executor, 99, call.x1.tensor, call.x1.memory), 161002,
                      {"aclSetInputTensorAddr", "index is 99"}));
    EXPECT_TRUE(fails(aclSetOutputTensorAddr(executor, 1, call.out.tensor, call.out.memory), 161002, {"index is 1"}));

    // x2Scale and the bias, counted among all the parameters and among those that are not null.
    for (const auto& [scale_index, bias_index] : {std::pair{3, 8}, {2, 3}}) {
        const Inputs inputs = random_inputs(ragged, bias_index, false);
        const DeviceCall other(inputs);
        EXPECT_TRUE(fails(aclSetInputTensorAddr(executor, 1, other.x1.tensor, other.x1.memory), 161002, {"is x2"}));
        for (const auto& [index, tensor] :
             {std::pair{0, &other.x1}, {1, &other.x2}, {scale_index, &other.x2_scale}, {bias_index, &other.bias}})
            ASSERT_EQ(aclSetInputTensorAddr(executor, index, tensor->tensor, tensor->memory), 0) << recent_error();
        ASSERT_EQ(aclSetTensorAddr(executor, 9, other.out.tensor, other.out.memory), 0);
        ASSERT_EQ(call.launch(), 0);
        EXPECT_TRUE(other.out.download() == reference_output(inputs, {}));
    }
}

TEST(AclOperators, FormatCastGoesToNzAndBack) {
    const Session session;
    const Blob plain = random_inputs(ragged, 6, false).x2;
    const DeviceTensor source(plain, DType::int8, {{70, 45}});
    int64_t* dims = nullptr;
    uint64_t rank = 0;
    int format = 0;
    ASSERT_EQ(aclnnNpuFormatCastCalculateSizeAndFormat(source.tensor, ACL_FORMAT_FRACTAL_NZ, -1, &dims, &rank, &format),
              0);
    const Shape storage(dims, dims + rank);
    delete[] dims;
    EXPECT_EQ(storage, (Shape{2, 5, 16, 32}));
    const DeviceTensor nz({}, DType::int8, {{70, 45}, {}, 0, storage}, element_count(storage));
    const DeviceTensor back({}, DType::int8, {{70, 45}}, plain.size());
    for (const auto& [from, to] : {std::pair{&source, &nz}, {&nz, &back}}) {
        Planned plan;
        ASSERT_EQ(aclnnNpuFormatCastGetWorkspaceSize(from->tensor, to->tensor, &plan.size, &plan.executor), 0);
        ASSERT_EQ(plan.launch(aclnnNpuFormatCast), 0);
    }
    EXPECT_TRUE(nz.download() == blocked(plain, ragged.x2_shape(), {}));
    EXPECT_TRUE(back.download() == plain);
}

TEST(AclOperators, ScalesArePackedOnTheDeviceInBothRoundingModes) {
    const Session session;
    const DeviceTensor scale(blob_of<std::uint32_t>({0x3F801800, 0x40000000}), DType::float32, {{2}});
    const DeviceTensor offset(blob_of<float>({-2}), DType::float32, {{1}});
    const DeviceTensor words({}, DType::int64, {{2}}, 16);
    for (const int mode : {0, 1}) {
        Planned plan;
        ASSERT_EQ(aclnnTransQuantParamV3GetWorkspaceSize(scale.tensor, offset.tensor, mode, words.tensor, &plan.size,
                                                         &plan.executor),
                  0);
        ASSERT_EQ(plan.launch(aclnnTransQuantParamV3), 0);
        EXPECT_TRUE(words.download() ==
                    blob_of<std::uint64_t>({mode == 0 ? 0x7FC03F800000U : 0x7FC03F802000U, 0x7FC040000000}));
    }
}

TEST(AclOperators, ModesThatWeDoNotModelAreRefusedByName) {
    const Session session;
    DeviceCall call(random_inputs(
        {.m = 4, .k = 32, .n = 64, .x2_format = Format::nd, .x2_scale_dtype = DType::float32, .per_token = true}, 7,
        false));
    const Shape shape{32, 64};
    aclTensor* int4 = aclCreateTensor(shape.data(), 2, ACL_INT4, nullptr, 0, ACL_FORMAT_ND, shape.data(), 2, nullptr);
    std::swap(call.x2.tensor, int4);
    EXPECT_EQ(call.plan(), CUBESIM_ERR_NOT_MODELLED);
    EXPECT_THAT(recent_error(), testing::HasSubstr("int4"));

    // The vendor's int4 calls have a yOffset, and may pack eight weights into an int32.
    const DeviceTensor y_offset(Blob(256), DType::float32, {{64}});
    const DeviceTensor packed(Blob(1024), DType::int32, {{32, 8}});
    for (const aclTensor* weight : {call.x2.tensor, packed.tensor}) {
        EXPECT_TRUE(
            fails(aclnnQuantMatmulV5GetWorkspaceSize(call.x1.tensor, weight, call.x1_scale.tensor, call.x2_scale.tensor,
                                                     nullptr, nullptr, nullptr, y_offset.tensor, nullptr, false, false,
                                                     0, call.out.tensor, &call.planned.size, &call.planned.executor),
                  CUBESIM_ERR_NOT_MODELLED, {"int4"}));
    }
    int64_t* dims = nullptr;
    uint64_t rank = 0;
    int format = 0;
    EXPECT_TRUE(fails(aclnnNpuFormatCastCalculateSizeAndFormat(packed.tensor, 29, -1, &dims, &rank, &format),
                      CUBESIM_ERR_NOT_MODELLED, {"int32"}));
    EXPECT_EQ(aclnnNpuFormatCastCalculateSizeAndFormat(call.x1.tensor, ACL_FORMAT_NC1HWC0, -1, &dims, &rank, &format),
              CUBESIM_ERR_NOT_MODELLED);
    EXPECT_EQ(aclnnNpuFormatCastCalculateSizeAndFormat(call.x1.tensor, 29, ACL_FLOAT16, &dims, &rank, &format),
              CUBESIM_ERR_NOT_MODELLED);
    aclDestroyTensor(std::exchange(call.x2.tensor, int4));
    DeviceTensor rows(Blob(16), DType::float32, {{4, 1}});
    DeviceTensor blocks(Blob(4), DType::float32, {{1, 1}});
    std::swap(call.x1_scale.tensor, rows.tensor);
    std::swap(call.x2_scale.tensor, blocks.tensor);
    EXPECT_EQ(call.plan(), CUBESIM_ERR_NOT_MODELLED);
    EXPECT_THAT(recent_error(), testing::HasSubstr("per-block"));
}

TEST(AclOperators, APlansRefusalsAndWarningsReachTheProgram) {
    const Session session({{"SOC", "310P3"}, {"ALLOW_CANN9", "1"}});
    Problem problem{.m = 4, .k = 32, .n = 64, .x2_scale_dtype = DType::float32, .per_token = true};
    for (const Format format : {Format::nd, Format::nz}) {
        problem.x2_format = format;
        EXPECT_TRUE(fails(DeviceCall(random_inputs(problem, 1, false)).plan(), 161002, {"R19"}));
    }
    problem.transpose_x2 = true;
    problem.per_channel = false;
    EXPECT_THAT(stderr_of([&] { EXPECT_EQ(DeviceCall(random_inputs(problem, 1, false)).run(), 0); }),
                testing::HasSubstr("warning: aclnnQuantMatmulWeightNzGetWorkspaceSize: "));
}

TEST(AclOperators, ThreadsMayCallAtOnce) {
    const Session session;
    std::vector<std::future<bool>> threads(4);
    for (int seed = 0; auto& thread : threads) {
        thread = std::async(std::launch::async, [seed = seed++] {
            aclrtStream stream = nullptr;
            bool right = aclrtSetDevice(0) == 0 && aclrtCreateStream(&stream) == 0;
            for (int run = 0; run < 10; ++run) {
                const Inputs inputs = random_inputs({.m = 30 + run, .k = 64, .n = 300 + seed}, seed, false);
                DeviceCall call(inputs);
                right = right && call.run(stream) == 0 && aclrtSynchronizeStream(stream) == 0 &&
                        call.out.download() == reference_output(inputs, {});
            }
            return right && aclrtDestroyStream(stream) == 0;
        });
    }
    for (auto& thread : threads) EXPECT_TRUE(thread.get());
}

}  // namespace
}  // namespace cubesim::test
