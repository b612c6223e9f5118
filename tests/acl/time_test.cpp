// Events, traces and the profile.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <barrier>
#include <functional>
#include <thread>

#include "base/text.hpp"
#include "studies/run/planning.hpp"
#include "tests/acl/device.hpp"
#include "tests/support/scratch_folder.hpp"

namespace cubesim::test {
namespace {

double tiny_layer_ms(const TimingOptions& options = {}) {
    return simulate_timing(*make_plan(request_from({{"m", "4"}, {"k", "32"}, {"n", "64"}})), options).duration_us / 1e3;
}

/// With these, every launch of a call takes the same time.
const std::map<std::string, std::string> cold_weights{{"WARM_WEIGHTS", "0"}};

float elapsed_ms(aclrtEvent start, aclrtEvent end) {
    float ms = -1;
    EXPECT_EQ(aclrtEventElapsedTime(&ms, start, end), 0) << recent_error();
    return ms;
}

Count lines_in(const std::filesystem::path& file) { return std::ranges::count(read_text_file(file, 100 * mib), '\n'); }

TEST(AclTime, EventsMeasureDeviceTimeAcrossStreams) {
    const Session session(cold_weights);
    DeviceCall first(random_inputs(tiny_layer, 3, false));
    DeviceCall second(random_inputs(tiny_layer, 3, false));
    const std::array streams{new_stream(), new_stream()};
    aclrtEvent start = recorded_on(streams[0]);
    EXPECT_EQ(first.run(streams[0]) + first.run(streams[0]) + second.run(streams[1]), 0);
    std::vector ends{recorded_on(streams[1]), recorded_on(streams[0])};
    EXPECT_EQ(aclrtStreamWaitEvent(streams[1], ends.back()) + second.run(streams[1]), 0);
    ends.push_back(recorded_on(streams[1]));
    EXPECT_EQ(aclrtSynchronizeDevice() + first.run(), 0);
    ends.push_back(recorded_on(nullptr));
    EXPECT_EQ(aclrtSynchronizeEvent(ends.back()), 0);
    for (int launches = 1; aclrtEvent end : ends)
        EXPECT_NEAR(elapsed_ms(start, end), launches++ * tiny_layer_ms(), 1e-7);
}

TEST(AclTime, LaunchesBeforeTheFirstEventCountWhereAnotherStreamWasIdle) {
    const Session session(cold_weights);
    DeviceCall call(random_inputs(tiny_layer, 3, false));
    const std::array streams{new_stream(), new_stream()};
    EXPECT_EQ(call.run(streams[0]) + aclrtSynchronizeDevice(), 0);
    EXPECT_EQ(call.run(streams[0]) + call.run(streams[0]) + aclrtSynchronizeStream(streams[1]), 0);
    const std::array events{recorded_on(streams[1]), recorded_on(streams[0])};
    EXPECT_EQ(aclrtSynchronizeDevice(), 0);
    EXPECT_NEAR(elapsed_ms(events[0], events[1]), 2 * tiny_layer_ms(), 1e-7);
}

TEST(AclTime, ALaunchFindsWeightsInL2EvenIfNobodyTimedTheOneThatLeftThem) {
    const Session session;
    DeviceCall call(random_inputs(tiny_layer, 3, false));
    DeviceCall other(random_inputs(tiny_layer, 3, false));
    EXPECT_EQ(call.run() + aclrtSynchronizeDevice(), 0);
    aclrtEvent start = recorded_on(nullptr);
    EXPECT_EQ(call.run(), 0);
    aclrtEvent middle = recorded_on(nullptr);
    EXPECT_EQ(other.run(), 0);
    aclrtEvent end = recorded_on(nullptr);
    EXPECT_EQ(aclrtSynchronizeDevice(), 0);
    EXPECT_NEAR(elapsed_ms(start, middle), tiny_layer_ms({.warm_weights = true}), 1e-7);
    EXPECT_NEAR(elapsed_ms(middle, end), tiny_layer_ms(), 1e-7);
    EXPECT_LT(elapsed_ms(start, middle), elapsed_ms(middle, end));
}

double ms_of(const std::function<aclnnStatus()>& launch) {
    aclrtEvent start = recorded_on(nullptr);
    EXPECT_EQ(launch(), 0) << recent_error();
    aclrtEvent end = recorded_on(nullptr);
    EXPECT_EQ(aclrtSynchronizeDevice(), 0);
    return elapsed_ms(start, end);
}

TEST(AclTime, AWeightThatIsAllocatedAgainOrOnAnotherDeviceIsCold) {
    const Session session;
    for (const int device : {0, 0, 1}) {
        ASSERT_EQ(aclrtSetDevice(device), 0);
        DeviceCall call(random_inputs(tiny_layer, 3, false));
        EXPECT_NEAR(ms_of([&] { return call.run(); }), tiny_layer_ms(), 1e-7);
        EXPECT_NEAR(ms_of([&] { return call.run(); }), tiny_layer_ms({.warm_weights = true}), 1e-7);
    }
}

TEST(AclTime, AStridedWeightIsColdWhereverTheHostPutsItsCopy) {
    const Session session;
    Problem layer = tiny_layer;
    layer.x2_format = Format::nd;
    DeviceCall call(sensible_inputs(layer));
    const DeviceTensor strided(Blob(std::size_t{32} * 128), DType::int8, {{32, 64}, {128, 1}});
    const auto launch = [&] {
        const aclnnStatus status = aclnnQuantMatmulV3GetWorkspaceSize(
            call.x1.tensor, strided.tensor, call.x2_scale.tensor, nullptr, nullptr, false, false, call.out.tensor,
            &call.planned.size, &call.planned.executor);
        return status != 0 ? status : call.planned.launch(aclnnQuantMatmulV3);
    };
    const double cold_ms = ms_of(launch);
    for (int repeat = 0; repeat < 20; ++repeat) EXPECT_NEAR(ms_of(launch), cold_ms, 1e-7);
}

TEST(AclTime, AnEventHasATimeOnlyOnceTheHostHasWaitedForIt) {
    const Session session;
    aclrtEvent start = recorded_on(nullptr);
    aclrtEvent untimed = nullptr;
    float ms = 0;
    ASSERT_EQ(aclrtCreateEventWithFlag(&untimed, ACL_EVENT_SYNC), 0);
    EXPECT_TRUE(fails(aclrtEventElapsedTime(&ms, untimed, start), 507000, {"aclrtRecordEvent"}));
    ASSERT_EQ(aclrtRecordEvent(untimed, nullptr) + aclrtSynchronizeDevice(), 0);
    EXPECT_TRUE(fails(aclrtEventElapsedTime(&ms, start, untimed), 107006, {"ACL_EVENT_TIME_LINE"}));
    EXPECT_TRUE(fails(aclrtEventElapsedTime(&ms, start, recorded_on(nullptr)), 107006, {"aclrtSynchronizeEvent"}));
}

TEST(AclTime, ThreadsEachMeasureTheirOwnLaunches) {
    constexpr int thread_count = 32;
    const Session session(cold_weights);
    const double one_ms = tiny_layer_ms();
    std::barrier all_started(thread_count);
    std::vector<std::jthread> threads;
    threads.reserve(thread_count);
    for (int index = 0; index < thread_count; ++index) {
        threads.emplace_back([&, launches = 1 + index % 3] {
            EXPECT_EQ(aclrtSetDevice(0), 0);
            aclrtStream stream = new_stream();
            DeviceCall call(random_inputs(tiny_layer, 1, false));
            for (int round = 0; round < 2; ++round) {
                aclrtEvent start = recorded_on(stream);
                all_started.arrive_and_wait();
                for (int launch = 0; launch < launches; ++launch) EXPECT_EQ(call.run(stream), 0);
                aclrtEvent end = recorded_on(stream);
                EXPECT_EQ(aclrtSynchronizeStream(stream), 0);
                EXPECT_NEAR(elapsed_ms(start, end), launches * one_ms, 1e-7);
            }
        });
    }
}

TEST(AclTime, ThereIsATraceForEachShapeAndARowForEachLaunchOfEverySession) {
    const ScratchFolder folder;
    for (const Shape& sizes : {Shape{8, 8, 24}, Shape{40}}) {
        const Session session({{"TRACE", folder.path / "t.json"}, {"PROFILE", folder.path / "p.csv"}});
        for (const Elements m : sizes)
            EXPECT_EQ(DeviceCall(random_inputs({.m = m, .k = 64, .n = 64}, 5, false)).run(), 0);
    }
    for (const auto& [file, title] : {std::pair{"t.json", "m 8,"}, {"t.2.json", "m 24,"}, {"t.3.json", "m 40,"}})
        EXPECT_THAT(read_text_file(folder.path / file, mib), testing::HasSubstr(title));
    EXPECT_EQ(lines_in(folder.path / "p.csv"), 5);
}

TEST(AclTime, AShapeThatEndsBeforeTheTracesWindowStillRuns) {
    const ScratchFolder folder;
    const Session session({{"TRACE", folder.path / "t.json"}, {"TRACE_WINDOW", "1000:2000"}});
    EXPECT_THAT(stderr_of([] { EXPECT_EQ(DeviceCall(sensible_inputs(tiny_layer)).run(), 0); }),
                testing::HasSubstr("t.json was not written"));
}

TEST(AclTime, ChildrenForkedDuringLaunchesExitAndLoseNoRow) {
    constexpr int children = 8;
    const ScratchFolder folder;
    std::atomic<int> launches = 0;
    {
        const Session session({{"PROFILE", folder.path / "p.csv"}, {"THREADS", "1"}});
        DeviceCall busy(random_inputs(tiny_layer, 1, false));
        DeviceCall childs(random_inputs(tiny_layer, 1, false));
        const std::jthread launcher([&](const std::stop_token& stop) {
            aclrtSetDevice(0);
            for (; !stop.stop_requested() && busy.run() == 0; ++launches) busy.planned.workspaces.clear();
        });
        std::fflush(nullptr);
        for (int child = 0; child < children; ++child) {
            const pid_t pid = fork();
            if (pid == 0) {
                alarm(20);
                _exit(childs.run() + aclFinalize() == 0 ? 0 : 1);
            }
            int status = -1;
            waitpid(pid, &status, 0);
            ASSERT_EQ(status, 0);
        }
    }
    EXPECT_EQ(lines_in(folder.path / "p.csv"), 1 + children + launches);
}

}  // namespace
}  // namespace cubesim::test
