// Who may touch device memory, how much of it, and what it holds.
#include "tests/acl/device.hpp"

namespace cubesim::test {
namespace {

const std::map<std::string, std::string> strictly{{"STRICT", "1"}};

TEST(AclMemory, TheHostFaultsOnADevicePointer) {
    const Session session;
    volatile std::byte* memory = device_memory(100);
    EXPECT_DEATH(memory[99] = std::byte{1}, "the host touched device memory.* aclrtMemcpy");
    EXPECT_DEATH(std::printf("%d", static_cast<int>(memory[0])), "the host touched device memory");
}

TEST(AclMemory, WhatALaunchWritesMayOverlapNothingElseOfIts) {
    const Session session;
    const Inputs inputs = sensible_inputs(tiny_layer);
    DeviceCall call(inputs);
    ASSERT_EQ(call.plan() + aclSetAclOpExecutorRepeatable(call.planned.executor), 0);
    const std::size_t size = call.planned.size;
    std::byte* pool = device_memory(size + 1024);
    ASSERT_EQ(aclrtMemcpy(pool, 128, inputs.x1.data(), 128, ACL_MEMCPY_HOST_TO_DEVICE), 0);
    aclSetRawTensorAddr(call.x1.tensor, pool);
    const auto launch = [&](Bytes out, Bytes workspace, std::size_t workspace_size) {
        aclSetRawTensorAddr(call.out.tensor, pool + out);
        return aclnnQuantMatmulWeightNz(pool + workspace, workspace_size, call.planned.executor, nullptr);
    };
    EXPECT_TRUE(fails(launch(96, 640, size), 161002, {"aclnnQuantMatmulWeightNz", "out overlaps x1"}));
    EXPECT_TRUE(fails(launch(128, 608, size), 161002, {"workspace overlaps out"}));
    EXPECT_TRUE(fails(launch(size + 96, 96, size), 161002, {"workspace overlaps x1"}));
    EXPECT_TRUE(fails(launch(128, 640, size - 1), 161002, {"workspaceSize is", "the first phase asked for"}));
    EXPECT_TRUE(fails(launch(128, 640, 0), 161002, {"workspaceSize is 0"}));
    EXPECT_TRUE(fails(launch(128, 2048, size), 161002, {"workspace has"}));
    EXPECT_TRUE(fails(aclrtMemcpy(pool + 4, 8, pool, 8, ACL_MEMCPY_DEVICE_TO_DEVICE), 107000, {"dst overlaps src"}));

    ASSERT_EQ(launch(128, 640, size) + aclrtSynchronizeDevice(), 0);
    Blob out(tiny_out_bytes);
    ASSERT_EQ(aclrtMemcpy(out.data(), out.size(), pool + 128, out.size(), ACL_MEMCPY_DEVICE_TO_HOST), 0);
    EXPECT_TRUE(out == reference_output(inputs, {}));

    DeviceTensor folded({}, DType::float16, {{4, 64}, {0, 1}}, tiny_out_bytes);
    std::swap(call.out.tensor, folded.tensor);
    EXPECT_TRUE(fails(call.run(), 161002, {"several elements in one place"}));
}

TEST(AclMemory, AnOverrunWarnsWithinAPageAndFailsPastIt) {
    const auto run_into = [&](std::size_t bytes) {
        DeviceCall call(sensible_inputs({.m = 16, .k = 256, .n = 512}));
        aclSetRawTensorAddr(call.out.tensor, device_memory(bytes));
        return call.run() + call.run();
    };
    {
        const Session session;
        EXPECT_THAT(stderr_of([&] { EXPECT_EQ(run_into(15000), 0); }),
                    testing::MatchesRegex("cubesim: warning: aclnnQuantMatmulWeightNz: out overruns its allocation: it "
                                          "needs 16384 bytes, but aclrtMalloc was asked for 15000[^\n]*\n"));
        EXPECT_NE(run_into(12000), 0);
    }
    const Session strict(strictly);
    EXPECT_NE(run_into(15000), 0);
    EXPECT_THAT(stderr_of([&] { EXPECT_EQ(run_into(16000), 0); }), testing::HasSubstr("warning"));
    EXPECT_EQ(stderr_of([&] { EXPECT_EQ(run_into(16384 - 32), 0); }), "");
}

TEST(AclMemory, AnInputThatWasNeverWrittenHoldsPoison) {
    Inputs inputs = sensible_inputs(tiny_layer);
    const auto run_on_half_an_input = [&](DeviceCall& call) {
        std::byte* half = device_memory(128);
        EXPECT_EQ(aclrtMemcpy(half, 64, call.x1.memory, 64, ACL_MEMCPY_DEVICE_TO_DEVICE) +
                      aclrtMemcpy(call.x1.memory, 128, half, 128, ACL_MEMCPY_DEVICE_TO_DEVICE),
                  0);
        return call.run();
    };
    {
        const Session session;
        DeviceCall call(inputs);
        EXPECT_THAT(stderr_of([&] { EXPECT_EQ(run_on_half_an_input(call), 0); }),
                    testing::HasSubstr("aclnnQuantMatmulWeightNz: 64 of the bytes of x1 were never written"));
        inputs.x1 = call.x1.download();
        EXPECT_EQ(std::count(inputs.x1.begin() + 64, inputs.x1.end(), std::byte{}), 0);
        EXPECT_TRUE(call.out.download() == reference_output(inputs, {}));
    }
    const Session strict(strictly);
    DeviceCall call(inputs);
    EXPECT_TRUE(fails(run_on_half_an_input(call), 161002, {"never written"}));
}

TEST(AclMemory, PlainWeightsOverConvertedOnesAreNoticedAndRestoredOnesAreNot) {
    const Session session;
    const Inputs inputs = sensible_inputs(tiny_layer);
    DeviceCall call(inputs);
    const DeviceCall other(inputs);
    const Blob offloaded = call.x2.download();
    const auto said_after_copying = [&](const void* weight) {
        return stderr_of([&] {
            EXPECT_EQ(aclrtMemcpy(call.x2.memory, 2048, weight, 2048, ACL_MEMCPY_DEFAULT), 0);
            EXPECT_EQ(call.run(), 0);
            aclrtSynchronizeDevice();
        });
    };
    EXPECT_EQ(said_after_copying(offloaded.data()) + said_after_copying(other.x2.memory), "");
    EXPECT_TRUE(call.out.download() == reference_output(inputs, {}));
    EXPECT_THAT(said_after_copying(inputs.x2.data()),
                testing::HasSubstr("x2 was converted to NZ and then copied over"));
    EXPECT_FALSE(call.out.download() == reference_output(inputs, {}));
}

TEST(AclMemory, ScalesThatWereConvertedByValueGetAWarning) {
    const Session session;
    Inputs inputs = sensible_inputs(tiny_layer);
    inputs.x2_scale = blob_of(std::vector<std::int64_t>(64, 2));
    EXPECT_THAT(stderr_of([&] { EXPECT_EQ(DeviceCall(inputs).run(), 0); }), testing::HasSubstr("by value"));
}

}  // namespace
}  // namespace cubesim::test
