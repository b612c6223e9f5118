// Settings, devices, contexts and handles.
#include <thread>

#include "tests/acl/device.hpp"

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
    const Session session({{"SOC", "Ascend999"}, {"LOG", "0"}});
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
    ASSERT_EQ(aclrtSynchronizeDevice(), 0);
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

TEST(AclRuntime, NothingWorksWithoutAContext) {
    std::optional<Session> session(std::in_place);
    DeviceCall call(random_inputs(tiny_layer, 1, false));
    aclrtStream stream = new_stream();
    aclrtEvent event = recorded_on(stream);
    ASSERT_EQ(call.plan() + aclSetAclOpExecutorRepeatable(call.planned.executor), 0);
    void* workspace = device_memory(call.planned.size);
    const auto expect_no_context = [&] {
        const auto refused = [](int status, std::string_view name) {
            EXPECT_TRUE(fails(status, ACL_ERROR_RT_CONTEXT_NULL, {name, "aclrtSetDevice"}));
        };
        void* made = nullptr;
        refused(aclrtMalloc(&made, 8, ACL_MEM_MALLOC_HUGE_FIRST), "aclrtMalloc");
        refused(aclrtMallocHost(&made, 8), "aclrtMallocHost");
        refused(aclrtMemcpy(Blob(8).data(), 8, call.x1.memory, 8, ACL_MEMCPY_DEVICE_TO_HOST), "aclrtMemcpy");
        refused(aclrtMemset(call.x1.memory, 8, 0, 8), "aclrtMemset");
        refused(aclrtCreateStream(&made), "aclrtCreateStream");
        refused(aclrtCreateEvent(&made), "aclrtCreateEvent");
        refused(aclrtRecordEvent(event, stream), "aclrtRecordEvent");
        refused(aclrtSynchronizeStream(stream), "aclrtSynchronizeStream");
        refused(aclrtSynchronizeDevice(), "aclrtSynchronizeDevice");
        refused(aclnnQuantMatmulWeightNz(workspace, call.planned.size, call.planned.executor, stream),
                "aclnnQuantMatmulWeightNz");
    };
    std::thread(expect_no_context).join();
    ASSERT_EQ(aclrtResetDevice(0), 0);
    expect_no_context();

    ASSERT_EQ(aclrtSetDevice(0), 0);
    EXPECT_TRUE(fails(aclrtSynchronizeStream(stream), 107000, {"not a live stream"}));
    EXPECT_TRUE(fails(aclrtSynchronizeEvent(event), 107000, {"not a live event"}));
    EXPECT_TRUE(fails(aclrtMemset(call.x1.memory, 8, 0, 8), 107000, {"freed"}));
    ASSERT_EQ(aclrtResetDevice(0), 0);
    session.reset();
    expect_no_context();
    EXPECT_TRUE(fails(aclrtSetDevice(0), ACL_ERROR_UNINITIALIZE, {"aclInit"}));
}

TEST(AclRuntime, ThreadsShareADeviceUntilTheLastResetsIt) {
    const Session session;
    DeviceCall call(random_inputs(tiny_layer, 1, false));
    aclrtStream stream = new_stream();
    aclrtContext context = nullptr;
    ASSERT_EQ(aclrtGetCurrentContext(&context), 0);
    std::thread([&] { EXPECT_EQ(aclrtSetDevice(0) + call.run(stream) + aclrtResetDevice(0), 0); }).join();
    std::thread([&] { EXPECT_EQ(aclrtSetCurrentContext(context) + aclrtSynchronizeStream(stream), 0); }).join();
    EXPECT_EQ(call.run(), 0);
    EXPECT_EQ(aclrtSetDevice(0) + aclrtResetDeviceForce(0), 0);
    EXPECT_EQ(aclrtSynchronizeDevice(), ACL_ERROR_RT_CONTEXT_NULL);
}

TEST(AclRuntime, StreamsEventsAndMemoryStayWithTheirDevice) {
    const Session session;
    DeviceCall call(random_inputs(tiny_layer, 1, false));
    aclrtStream on_first = new_stream();
    aclrtEvent event = recorded_on(on_first);
    ASSERT_EQ(aclrtSetDevice(1), 0);
    aclrtStream on_second = new_stream();
    EXPECT_TRUE(fails(call.run(on_first), 107003, {"aclnnQuantMatmulWeightNz", "device 0", "aclrtSetDevice"}));
    EXPECT_TRUE(fails(aclrtMemsetAsync(device_memory(8), 8, 0, 8, on_first), 107003, {"aclrtMemsetAsync"}));
    EXPECT_TRUE(fails(aclrtRecordEvent(event, on_second), 107003, {"event belongs to device 0"}));
    EXPECT_TRUE(fails(call.run(on_second), 161002, {"x1 is memory of device 0"}));
    EXPECT_EQ(DeviceCall(random_inputs(tiny_layer, 1, false)).run(on_second), 0);

    aclrtContext other = nullptr;
    ASSERT_EQ(aclrtResetDevice(1) + aclrtCreateContext(&other, 0), 0);
    EXPECT_TRUE(fails(call.run(on_first), 107003, {"another context"}));
    call.planned.workspaces.clear();
    EXPECT_EQ(call.run(new_stream()) + aclrtDestroyContext(other) + aclrtSetDevice(0) + call.run(on_first), 0);
}

TEST(AclRuntime, OnlyTheVisibleDevicesExist) {
    const Session session;
    for (const auto& [list, expected] : {std::pair{"3", 1}, {"4,6, 7", 3}, {"0,1,9,2", 2}, {"", 8}}) {
        setenv("ASCEND_RT_VISIBLE_DEVICES", list, 1);
        uint32_t count = 0;
        EXPECT_EQ(aclrtGetDeviceCount(&count) + aclrtSetDevice(expected - 1), 0);
        EXPECT_EQ(count, static_cast<uint32_t>(expected));
        EXPECT_EQ(aclrtSetDevice(expected), ACL_ERROR_RT_INVALID_DEVICEID);
    }
    unsetenv("ASCEND_RT_VISIBLE_DEVICES");
}

TEST(AclRuntime, ADescriptorNeedsTheArraysThatItCounts) {
    const Shape shape{2, 3};
    EXPECT_EQ(aclCreateTensor(shape.data(), 2, ACL_INT8, nullptr, 0, ACL_FORMAT_ND, nullptr, 2, nullptr), nullptr);
    EXPECT_THAT(recent_error(), HasSubstr("aclCreateTensor: storageDims is null"));
    EXPECT_EQ(aclDataTypeSize(ACL_INT4) + aclDataTypeSize(ACL_UINT1) + aclDataTypeSize(ACL_STRING), 2U);
}

}  // namespace
}  // namespace cubesim::test
