// The statuses that the source of the vendor's runtime settles (hicann/runtime 9.1.0), and what is printed with them.
#include <fstream>
#include <thread>

#include "tests/acl/device.hpp"
#include "tests/support/scratch_folder.hpp"

namespace cubesim::test {
namespace {

aclrtEvent new_event(aclError (*create)(aclrtEvent*, uint32_t), uint32_t flags) {
    aclrtEvent event = nullptr;
    EXPECT_EQ(create(&event, flags), 0);
    return event;
}

TEST(AclStatuses, TheDefaultDeviceOfTheConfigurationServesEveryThread) {
    const ScratchFolder folder;
    const std::string config = folder.path / "acl.json";
    std::ofstream(config) << "\xEF\xBB\xBF{\"dump\": {},\r\n\"defaultDevice\": {\"default_device\": \"2\"}}";
    ASSERT_EQ(aclInit(config.c_str()), 0);
    const auto work = [] {
        int32_t device = -1;
        EXPECT_EQ(DeviceCall(sensible_inputs(tiny_layer)).run(new_stream()) + aclrtGetDevice(&device), 0);
        EXPECT_EQ(device, 2);
    };
    work();
    std::thread(work).join();
    EXPECT_EQ(aclrtResetDevice(2) + aclFinalize(), 0);

    std::ofstream(config) << R"({"defaultDevice": {"default_device": "8"}})";
    EXPECT_EQ(aclInit(config.c_str()), ACL_ERROR_RT_INVALID_DEVICEID);
    std::ofstream(config) << "{";
    EXPECT_THAT(stderr_of([&] { EXPECT_EQ(aclInit(config.c_str()), 0); }), testing::HasSubstr("acl.json is ignored"));
    EXPECT_EQ(aclrtSynchronizeDevice(), ACL_ERROR_RT_CONTEXT_NULL);
    aclFinalize();
}

TEST(AclStatuses, ADeviceIsResetNoMoreOftenThanItWasSet) {
    const Session session;
    EXPECT_EQ(aclrtResetDevice(1), 507007);
    EXPECT_EQ(aclrtResetDeviceForce(1), 507007);
    EXPECT_EQ(aclrtResetDevice(0), 0);
    EXPECT_EQ(aclrtResetDevice(0), 507007);
}

TEST(AclStatuses, TheSaturationModeBelongsToTheProcess) {
    aclrtFloatOverflowMode mode = ACL_RT_OVERFLOW_MODE_UNDEF;
    {
        const Session session;
        std::thread([] { EXPECT_EQ(aclrtSetDeviceSatMode(ACL_RT_OVERFLOW_MODE_SATURATION), 0); }).join();
        EXPECT_EQ(aclrtResetDevice(0) + aclrtSetDevice(1) + aclrtGetDeviceSatMode(&mode), 0);
        EXPECT_EQ(mode, ACL_RT_OVERFLOW_MODE_SATURATION);
    }
    const Session session({{"SOC", "310P3"}, {"LOG", "0"}});
    EXPECT_EQ(aclrtSetDeviceSatMode(ACL_RT_OVERFLOW_MODE_INFNAN), 207000);
    EXPECT_EQ(aclrtSetDeviceSatMode(ACL_RT_OVERFLOW_MODE_SATURATION), 0);
}

TEST(AclStatuses, AStreamCanBeAwaitedFromAnotherDevice) {
    const Session session;
    aclrtStream stream = new_stream();
    std::byte* memory = device_memory(8);
    aclrtStreamStatus status{};
    ASSERT_EQ(aclrtMemsetAsync(memory, 8, 0, 8, stream) + aclrtSetDevice(1), 0);
    EXPECT_EQ(aclrtSynchronizeStream(stream), 0);
    EXPECT_EQ(aclrtSynchronizeStreamWithTimeout(stream, 1), 0);
    EXPECT_EQ(aclrtStreamQuery(stream, &status), 0);
    EXPECT_EQ(aclrtFree(memory), 0);
    EXPECT_EQ(aclrtDestroyStream(stream), 107003);
}

TEST(AclStatuses, AThreadWithoutAContextCanAwaitEventsAndFreeMemory) {
    const Session session;
    const std::array events{recorded_on(nullptr), recorded_on(nullptr)};
    std::thread([&, memory = device_memory(8), pinned = pinned_memory(8)] {
        aclrtEventRecordedStatus status{};
        float ms = 0;
        EXPECT_EQ(aclrtSynchronizeEvent(events[1]), 0);
        EXPECT_EQ(aclrtQueryEventStatus(events[0], &status), 0);
        EXPECT_EQ(aclrtEventElapsedTime(&ms, events[0], events[1]), 0);
        EXPECT_EQ(aclrtDestroyEvent(events[0]), 0);
        EXPECT_EQ(aclrtFree(memory), 0);
        EXPECT_EQ(aclrtFreeHost(pinned), 0);
    }).join();
}

TEST(AclStatuses, ACopyGoesByItsPointersWhateverItsKind) {
    const Session session;
    std::byte* memory = device_memory(1);
    std::byte* pinned = pinned_memory(2);
    for (int number = 0; number <= ACL_MEMCPY_INTER_DEVICE_TO_DEVICE; ++number) {
        const auto kind = static_cast<aclrtMemcpyKind>(number);
        const auto sent = static_cast<std::byte>(number + 1);
        EXPECT_EQ(aclrtMemcpy(memory, 1, &sent, 1, kind), 0);
        EXPECT_EQ(aclrtMemcpyAsync(pinned, 1, memory, 1, kind, nullptr) + aclrtSynchronizeStream(nullptr), 0);
        EXPECT_EQ(pinned[0], sent);
        EXPECT_EQ(aclrtMemcpyAsync(pinned + 1, 1, pinned, 1, kind, nullptr), 207000);
    }
}

TEST(AclStatuses, AnEventDoesOnlyWhatItsFlagsAllow) {
    const Session session;
    aclrtEvent reusable = new_event(aclrtCreateEventExWithFlag, ACL_EVENT_SYNC);
    aclrtEvent plain = new_event(aclrtCreateEventWithFlag, ACL_EVENT_SYNC | ACL_EVENT_TIME_LINE);
    aclrtEventRecordedStatus status{};
    float ms = 0;
    EXPECT_EQ(aclrtQueryEventStatus(reusable, &status), 0);
    EXPECT_EQ(status, ACL_EVENT_RECORDED_STATUS_COMPLETE);
    EXPECT_EQ(aclrtQueryEventStatus(plain, &status), 0);
    EXPECT_EQ(status, ACL_EVENT_RECORDED_STATUS_NOT_READY);
    EXPECT_EQ(aclrtEventElapsedTime(&ms, plain, plain), 507000);
    EXPECT_EQ(aclrtResetEvent(reusable, nullptr), 207000);
    for (aclrtEvent event : {plain, recorded_on(nullptr)})
        EXPECT_EQ(aclrtStreamWaitEvent(nullptr, event) + aclrtResetEvent(event, nullptr), 0);
    for (const auto create : {aclrtCreateEventWithFlag, aclrtCreateEventExWithFlag}) {
        for (const uint32_t flags : {ACL_EVENT_TIME_LINE, ACL_EVENT_CAPTURE_STREAM_PROGRESS}) {
            aclrtEvent event = new_event(create, flags);
            EXPECT_EQ(aclrtRecordEvent(event, nullptr), 0);
            EXPECT_EQ(aclrtStreamWaitEvent(nullptr, event), 207000);
            EXPECT_EQ(aclrtResetEvent(event, nullptr), 207000);
        }
    }
}

TEST(AclStatuses, AProgramMayCleanUpAfterItHasFinalised) {
    const Session session;
    aclrtStream stream = new_stream();
    aclrtEvent event = recorded_on(stream);
    std::byte* memory = device_memory(8);
    std::byte* pinned = pinned_memory(8);
    ASSERT_EQ(aclFinalize(), 0);
    EXPECT_TRUE(fails(aclrtMemset(memory, 8, 0, 8), 107002, {"aclFinalize"}));
    EXPECT_EQ(aclrtFree(memory), 0);
    EXPECT_EQ(aclrtFreeHost(pinned), 0);
    EXPECT_EQ(aclrtDestroyEvent(event), 0);
    EXPECT_EQ(aclrtSynchronizeStream(stream), 0);
    EXPECT_EQ(aclrtDestroyStream(stream), 0);
    EXPECT_EQ(aclrtResetDevice(0), 0);
}

TEST(AclMessages, EveryRefusalIsPrintedOnceAndAnAnswerIsNot) {
    const Session session;
    const Problem mistyped{.m = 4, .k = 32, .n = 64, .x2_format = Format::nd, .x2_scale_dtype = DType::float32};
    DeviceCall call(random_inputs(mistyped, 1, false));
    const std::string printed = stderr_of([&] {
        for (int attempt = 0; attempt < 3; ++attempt) {
            EXPECT_TRUE(fails(call.plan(), 161002, {"R5"}));
            EXPECT_EQ(aclrtFree(nullptr), ACL_ERROR_INVALID_PARAM);
            EXPECT_EQ(aclInit(nullptr), ACL_ERROR_REPEAT_INITIALIZE);
        }
    });
    EXPECT_THAT(printed, testing::MatchesRegex("cubesim: error: aclnnQuantMatmulV5GetWorkspaceSize: [^\n]*R5[^\n]*\n"
                                               "cubesim: error: aclrtFree: devPtr is null\n"));
}

TEST(AclMessages, EachKindHasItsOwnCapAndSaysWhenItIsReached) {
    const Session session;
    const std::string printed = stderr_of([] {
        for (Elements m = 1; m <= 120; ++m) {
            DeviceCall call(sensible_inputs({.m = m, .k = 32, .n = 32}));
            aclSetRawTensorAddr(call.x1.tensor, device_memory(m * 32));
            EXPECT_EQ(call.run(), 0);
            EXPECT_NE(aclrtSetDevice(static_cast<int32_t>(10 * m)), 0);
        }
        EXPECT_EQ(DeviceCall(sensible_inputs(tiny_layer), false).run(), 0);
        EXPECT_NE(aclrtFree(nullptr), 0);
    });
    for (const char* said : {"limit of 20 such warnings", "limit of 20 such errors", "never converted", "aclrtFree"})
        EXPECT_THAT(printed, testing::HasSubstr(said));
    EXPECT_EQ(std::ranges::count(printed, '\n'), 2 * 21 + 2);
}

}  // namespace
}  // namespace cubesim::test
