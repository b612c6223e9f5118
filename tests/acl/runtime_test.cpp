// Memory, time, settings, and what careless programs do.
#include "base/text.hpp"
#include "studies/run/job.hpp"
#include "tests/acl/device.hpp"
#include "tests/support/scratch_folder.hpp"

namespace cubesim::test {
namespace {

using testing::HasSubstr;

const Problem small_layer{.m = 16, .k = 256, .n = 512};

TEST(AclRuntime, GivesTheDocumentedStatuses) {
    const Session session({{"SOC", "910b4"}, {"THREADS", "1"}});
    EXPECT_STREQ(aclrtGetSocName(), "Ascend910B4");
    EXPECT_EQ(aclInit(nullptr), ACL_ERROR_REPEAT_INITIALIZE);
    EXPECT_EQ(aclrtSetDevice(8), ACL_ERROR_RT_INVALID_DEVICEID);
    void* memory = nullptr;
    EXPECT_EQ(aclrtMalloc(&memory, 0, ACL_MEM_MALLOC_HUGE_FIRST), ACL_ERROR_INVALID_PARAM);
    EXPECT_EQ(aclrtMalloc(&memory, SIZE_MAX, ACL_MEM_MALLOC_HUGE_FIRST), ACL_ERROR_RT_MEMORY_ALLOCATION);
    EXPECT_EQ(aclrtFree(nullptr), ACL_ERROR_INVALID_PARAM);
    ASSERT_EQ(aclrtMalloc(&memory, 100, ACL_MEM_MALLOC_HUGE_FIRST), 0);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(memory) % 64, 0U);
    std::size_t free = 0;
    std::size_t total = 0;
    EXPECT_EQ(aclrtGetMemInfo(ACL_HBM_MEM, &free, &total), 0);
    EXPECT_EQ(total - free, 100U);
    EXPECT_EQ(aclrtMemcpy(memory, 4, &total, 8, ACL_MEMCPY_HOST_TO_DEVICE), ACL_ERROR_RT_PARAM_INVALID);
    EXPECT_EQ(aclrtMemcpy(nullptr, 0, nullptr, 0, ACL_MEMCPY_HOST_TO_DEVICE), 0);
    EXPECT_EQ(aclrtMemcpy(&free, 8, &total, 8, ACL_MEMCPY_HOST_TO_DEVICE), ACL_ERROR_RT_PARAM_INVALID);
    EXPECT_EQ(aclrtFree(memory), 0);
    EXPECT_EQ(aclrtFree(memory), ACL_ERROR_RT_PARAM_INVALID);
    EXPECT_THAT(recent_error(), HasSubstr("aclrtFree"));
    EXPECT_EQ(aclGetRecentErrMsg(), nullptr);
    EXPECT_EQ(aclFloat16ToFloat(aclFloatToFloat16(33)), 33);

    aclrtContext context = nullptr;
    int32_t device = 0;
    EXPECT_EQ(aclrtCreateContext(&context, 3) + aclrtGetDevice(&device) + aclrtDestroyContext(context), 0);
    EXPECT_EQ(device, 3);
    EXPECT_EQ(aclrtSetCurrentContext(context), ACL_ERROR_RT_CONTEXT_NULL);
}

TEST(AclRuntime, ABadSettingFailsInitAndIsNamed) {
    const Session session({{"SOC", "Ascend910B"}, {"LOG", "0"}});
    EXPECT_EQ(session.status, ACL_ERROR_INVALID_PARAM);
    EXPECT_THAT(recent_error(), HasSubstr("CUBESIM_SOC: unknown SoC"));
}

TEST(AclRuntime, StalePointersAndHandlesGiveAStatus) {
    const Session session;
    const Inputs inputs = random_inputs(small_layer, 1, false);
    DeviceCall call(inputs);
    ASSERT_EQ(call.run(), 0);
    EXPECT_EQ(call.launch(), 161002);
    EXPECT_THAT(recent_error(), HasSubstr("a launch spends it"));

    Blob on_host = inputs.x1;
    aclSetRawTensorAddr(call.x1.tensor, on_host.data());
    EXPECT_EQ(call.run(), 161002);
    EXPECT_THAT(recent_error(), HasSubstr("x1 is not device memory"));

    aclSetRawTensorAddr(call.x1.tensor, call.x1.memory);
    aclrtFree(std::exchange(call.x1.memory, nullptr));
    const DeviceTensor newer(inputs.x1, DType::int8, {{16, 256}});
    EXPECT_EQ(call.run(), 161002);
    EXPECT_THAT(recent_error(), HasSubstr("x1 points to memory that has been freed"));

    aclSetRawTensorAddr(call.x1.tensor, newer.memory);
    EXPECT_EQ(call.run(on_host.data()), ACL_ERROR_RT_PARAM_INVALID);
    aclDestroyTensor(call.x1.tensor);
    EXPECT_EQ(call.run(), 161002);
    EXPECT_THAT(recent_error(), HasSubstr("x1 is not a live tensor"));
}

TEST(AclRuntime, ASmallOverrunWarnsOnceAndALargeOneIsAnError) {
    const Inputs inputs = random_inputs(small_layer, 2, false);
    const auto run_twice_into = [&](std::size_t bytes) {
        DeviceCall call(inputs);
        const DeviceTensor short_out({}, DType::float16, {{16, 512}}, bytes);
        aclSetRawTensorAddr(call.out.tensor, short_out.memory);
        return std::max(call.run(), call.run());
    };
    {
        const Session session;
        testing::internal::CaptureStderr();
        EXPECT_EQ(run_twice_into(16000), 0);
        EXPECT_EQ(testing::internal::GetCapturedStderr(),
                  "cubesim: warning: out overruns its allocation: it needs 16384 bytes, but 16000 were allocated\n");
        EXPECT_EQ(run_twice_into(100), 161002);
    }
    const Session strict({{"STRICT", "1"}, {"LOG", "0"}});
    EXPECT_EQ(run_twice_into(16000), 161002);
    EXPECT_EQ(run_twice_into(16384 - 32), 0);
}

TEST(AclRuntime, EventsMeasureDeviceTimeAcrossStreams) {
    const Session session;
    const double one_ms =
        simulate_timing(*make_plan(request_from({{"m", "16"}, {"k", "256"}, {"n", "512"}}))).duration_us / 1e3;
    DeviceCall call(random_inputs(small_layer, 3, false));
    std::array<aclrtStream, 2> streams{};
    std::array<aclrtEvent, 4> events{};
    for (aclrtStream& stream : streams) aclrtCreateStream(&stream);
    for (aclrtEvent& event : events) aclrtCreateEvent(&event);
    float ms = 0;
    EXPECT_EQ(aclrtEventElapsedTime(&ms, events[0], events[1]), ACL_ERROR_RT_PARAM_INVALID);

    aclrtRecordEvent(events[0], streams[0]);
    EXPECT_EQ(call.run(streams[0]) + call.run(streams[0]) + call.run(streams[1]), 0);
    aclrtRecordEvent(events[1], streams[0]);
    aclrtRecordEvent(events[2], streams[1]);
    aclrtStreamWaitEvent(streams[1], events[1]);
    EXPECT_EQ(call.run(streams[1]), 0);
    aclrtRecordEvent(events[3], streams[1]);
    for (const auto& [event, launches] : {std::pair{1, 2}, {2, 1}, {3, 3}}) {
        EXPECT_EQ(aclrtEventElapsedTime(&ms, events[0], events[event]), 0);
        EXPECT_NEAR(ms, launches * one_ms, 1e-7);
    }
}

TEST(AclRuntime, AStreamKeepsTheOverflowModeItWasMadeWith) {
    const Session session;
    const Problem problem{.m = 5, .k = 40, .n = 50, .x2_scale_dtype = DType::float32, .out_dtype = DType::bfloat16};
    const Inputs inputs = random_inputs(problem, 4, true);
    DeviceCall call(inputs);
    std::array<aclrtStream, 2> streams{};
    aclrtCreateStream(&streams[0]);
    aclrtSetDeviceSatMode(ACL_RT_OVERFLOW_MODE_SATURATION);
    aclrtCreateStream(&streams[1]);
    ASSERT_FALSE(reference_output(inputs, {}) == reference_output(inputs, {.saturate = true}));
    for (const int index : {0, 1}) {
        EXPECT_EQ(call.run(streams[index]), 0);
        EXPECT_TRUE(call.out.download() == reference_output(inputs, {.saturate = index == 1}));
    }
}

TEST(AclRuntime, WritesATraceForEachShapeAndARowForEachLaunch) {
    const ScratchFolder folder;
    {
        const Session session({{"TRACE", folder.path / "t.json"}, {"PROFILE", folder.path / "p.csv"}});
        for (const Elements m : {8, 8, 24})
            EXPECT_EQ(DeviceCall(random_inputs({.m = m, .k = 64, .n = 64}, 5, false)).run(), 0);
    }
    EXPECT_THAT(read_text_file(folder.path / "t.json", mib), HasSubstr("m 8, k 64"));
    EXPECT_THAT(read_text_file(folder.path / "t.2.json", mib), HasSubstr("m 24, k 64"));
    EXPECT_EQ(std::ranges::count(read_text_file(folder.path / "p.csv", mib), '\n'), 4);
}

}  // namespace
}  // namespace cubesim::test
