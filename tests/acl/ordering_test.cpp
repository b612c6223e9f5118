// Programs that race on a device fail, and those that order their work pass.
#include <random>
#include <set>

#include "tests/acl/device.hpp"

namespace cubesim::test {
namespace {

aclError read_back(const void* memory, std::size_t bytes) {
    Blob host(bytes);
    return aclrtMemcpy(host.data(), bytes, memory, bytes, ACL_MEMCPY_DEVICE_TO_HOST);
}

aclError copy_on(aclrtStream stream, void* to, const void* from, std::size_t bytes) {
    return aclrtMemcpyAsync(to, bytes, from, bytes, ACL_MEMCPY_DEFAULT, stream);
}

TEST(AclOrder, AResultCanBeReadAfterEachKindOfWaitAndNotBefore) {
    const Session session;
    DeviceCall call(random_inputs(tiny_layer, 1, false));
    aclrtEventRecordedStatus event_status{};
    aclrtStreamStatus stream_status{};
    const std::vector<std::function<aclError(aclrtStream)>> waits{
        aclrtSynchronizeStream,
        aclrtDestroyStream,
        [](aclrtStream /*stream*/) { return aclrtSynchronizeDevice(); },
        [](aclrtStream stream) { return aclrtSynchronizeEvent(recorded_on(stream)); },
        [&](aclrtStream stream) { return aclrtQueryEventStatus(recorded_on(stream), &event_status); },
        [&](aclrtStream stream) { return aclrtStreamQuery(stream, &stream_status); },
        [](aclrtStream stream) {
            return aclrtStreamWaitEvent(nullptr, recorded_on(stream)) + aclrtSynchronizeStream(nullptr);
        },
        [&](aclrtStream stream) { return copy_on(stream, Blob(8).data(), call.out.memory, 8); }};
    for (const auto& wait : waits) {
        aclrtStream stream = new_stream();
        aclrtEvent too_early = recorded_on(stream);
        ASSERT_EQ(call.run(stream) + aclrtSynchronizeEvent(too_early) + aclrtSynchronizeStream(new_stream()), 0);
        ASSERT_TRUE(fails(read_back(call.out.memory, 8), 107000,
                          {"aclrtMemcpy: src", "aclnnQuantMatmulWeightNz", "its out", "aclrtSynchronizeStream"}));
        EXPECT_EQ(read_back(call.x1.memory, 8), 0);
        EXPECT_TRUE(fails(aclrtMemset(call.x1.memory, 8, 0, 8), 107000, {"reading as its x1"}));
        ASSERT_EQ(wait(stream), 0);
        EXPECT_EQ(read_back(call.out.memory, 8) + aclrtMemset(call.x1.memory, 8, 0, 8), 0);
    }
}

TEST(AclOrder, AnotherStreamNeedsAnEvent) {
    const Session session;
    const Inputs inputs = random_inputs(tiny_layer, 1, false);
    DeviceCall call(inputs);
    const DeviceTensor staged(inputs.x1, DType::int8, {{4, 32}});
    aclrtStream upload = new_stream();
    ASSERT_EQ(copy_on(upload, call.x1.memory, staged.memory, tiny_x1_bytes), 0);
    EXPECT_THAT(
        stderr_of([&] { EXPECT_EQ(call.run(), 161002); }),
        testing::ContainsRegex("error: aclnnQuantMatmulWeightNz: x1 .* aclrtMemcpyAsync .*aclrtStreamWaitEvent"));
    ASSERT_EQ(aclrtStreamWaitEvent(nullptr, recorded_on(upload)) + call.run(), 0);
    EXPECT_TRUE(call.out.download() == reference_output(inputs, {}));
}

TEST(AclOrder, StreamsMayShareWeightsAndInterleavedColumnsButNotAWorkspace) {
    const Session session;
    DeviceCall call(random_inputs(tiny_layer, 1, false));
    std::byte* pool = device_memory(2 * tiny_out_bytes);
    const auto plan_from_column = [&](Elements column) {
        const Shape shape{4, 64};
        const Shape strides{128, 1};
        aclDestroyTensor(std::exchange(call.out.tensor, aclCreateTensor(shape.data(), 2, ACL_FLOAT16, strides.data(),
                                                                        column, ACL_FORMAT_ND, shape.data(), 2, pool)));
        return call.plan();
    };
    ASSERT_EQ(plan_from_column(0) + call.launch(new_stream()), 0);
    EXPECT_TRUE(fails(plan_from_column(63) + call.launch(new_stream()), 161002, {"out is memory"}));
    ASSERT_EQ(plan_from_column(64), 0);
    EXPECT_TRUE(fails(aclnnQuantMatmulWeightNz(call.planned.workspaces.front().memory, call.planned.size,
                                               call.planned.executor, new_stream()),
                      161002, {"workspace is memory"}));
    EXPECT_EQ(plan_from_column(64) + call.launch(new_stream()), 0);
}

TEST(AclOrder, FreeingMemoryInUseFailsAndSoDoesTheNextWait) {
    const Session session;
    std::byte* memory = device_memory(64);
    ASSERT_EQ(aclrtMemsetAsync(memory + 32, 8, 0, 8, nullptr) + aclrtFree(device_memory(8)), 0);
    EXPECT_TRUE(fails(aclrtFree(memory), 107000, {"aclrtFree", "aclrtMemsetAsync", "aclrtSynchronizeStream"}));
    EXPECT_TRUE(fails(aclrtSynchronizeStream(nullptr), 507015, {"aclrtFree came too soon"}));
    EXPECT_EQ(aclrtFree(memory) + aclrtSynchronizeStream(nullptr), 0);
}

TEST(AclOrder, APinnedDownloadArrivesAtTheWait) {
    const Session session;
    const Blob values(64, std::byte{7});
    const DeviceTensor source(values, DType::int8, {{64}});
    std::byte* whole = pinned_memory(64);
    std::byte* pool = pinned_memory(256);
    ASSERT_EQ(copy_on(nullptr, whole, source.memory, 64) + copy_on(nullptr, pool + 64, source.memory, 64), 0);
    EXPECT_DEATH(std::printf("%d", static_cast<int>(whole[0])), "aclrtMemcpyAsync .* call aclrtSynchronizeStream");
    EXPECT_NE(pool[64], values[0]);
    pool[0] = std::byte{1};
    EXPECT_TRUE(fails(aclrtMemset(whole, 8, 0, 8), 107000, {"aclrtMemcpyAsync"}));

    // The stream itself sees its earlier work.
    const DeviceTensor back({}, DType::int8, {{64}}, 64);
    ASSERT_EQ(copy_on(nullptr, back.memory, pool + 64, 64), 0);
    EXPECT_TRUE(back.download() == values);
    EXPECT_TRUE(Blob(whole, whole + 64) == values && Blob(pool + 64, pool + 128) == values);
    EXPECT_EQ(aclrtFreeHost(whole) + aclrtFreeHost(pool), 0);
}

TEST(AclOrder, APinnedUploadsSourceMustStayUntilTheWait) {
    const Session session;
    std::byte* pool = pinned_memory(128);
    ASSERT_EQ(copy_on(nullptr, device_memory(64), pool, 64), 0);
    pool[64] = std::byte{1};
    ASSERT_EQ(aclrtSynchronizeEvent(recorded_on(nullptr)), 0);
    pool[0] = std::byte{1};
    ASSERT_EQ(copy_on(nullptr, device_memory(64), pool, 64), 0);
    pool[63] = std::byte{1};
    EXPECT_TRUE(fails(aclrtSynchronizeStream(nullptr), 107000, {"changed the src of an aclrtMemcpyAsync"}));
}

/// Happens-before the slow way: each stream, event and the host has the set of all the tasks before it.
class NaiveOrder {
public:
    static constexpr int host = 3;

    /// False for a race.
    bool add(int agent, int first, int end, bool writes) {
        join(before[agent], before[host]);
        for (int task = 0; task < std::ssize(tasks_); ++task) {
            const Task& old = tasks_[task];
            if (!before[agent].contains(task) && (writes || old.writes) && first < old.end && old.first < end)
                return false;
        }
        before[agent].insert(std::ssize(tasks_));
        tasks_.push_back({first, end, writes});
        return true;
    }
    static void join(std::set<int>& waiter, const std::set<int>& awaited) { waiter.merge(std::set(awaited)); }

    std::array<std::set<int>, 4> before;
    std::array<std::set<int>, 3> events;

private:
    struct Task {
        int first, end;
        bool writes;
    };
    std::vector<Task> tasks_;
};

TEST(AclOrder, RandomProgramsRaceExactlyWhenANaiveModelSaysSo) {
    std::mt19937 random(3);
    const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
    std::array<int, 2> outcomes{};
    for (int program = 0; program < 40; ++program) {
        const Session session;
        std::byte* pool = device_memory(64);
        std::byte* sink = device_memory(8 * 100);
        const std::array<aclrtStream, 3> streams{nullptr, new_stream(), new_stream()};
        const std::array events{recorded_on(nullptr), recorded_on(nullptr), recorded_on(nullptr)};
        NaiveOrder naive;
        testing::internal::CaptureStderr();
        for (int step = 0; step < 100; ++step) {
            const int stream = below(3);
            const int event = below(3);
            const int first = below(56);
            const int bytes = 1 + below(8);
            const auto expect = [&](aclError status, int agent, bool writes) {
                EXPECT_EQ(status == 0, naive.add(agent, first, first + bytes, writes)) << program << " " << step;
                ++outcomes[status == 0 ? 0 : 1];
            };
            const int action = below(16);
            if (action < 3) {
                expect(aclrtMemsetAsync(pool + first, bytes, 0, bytes, streams[stream]), stream, true);
            } else if (action < 6) {
                expect(copy_on(streams[stream], sink + 8 * step, pool + first, bytes), stream, false);
            } else if (action == 6) {
                expect(aclrtMemset(pool + first, bytes, 0, bytes), NaiveOrder::host, true);
            } else if (action == 7) {
                expect(read_back(pool + first, bytes), NaiveOrder::host, false);
            } else if (action < 11) {
                aclrtRecordEvent(events[event], streams[stream]);
                naive.events[event] = naive.before[stream];
            } else if (action < 14) {
                aclrtStreamWaitEvent(streams[stream], events[event]);
                NaiveOrder::join(naive.before[stream], naive.events[event]);
            } else if (action == 14) {
                aclrtSynchronizeEvent(events[event]);
                NaiveOrder::join(naive.before[NaiveOrder::host], naive.events[event]);
            } else {
                aclrtSynchronizeStream(streams[stream]);
                NaiveOrder::join(naive.before[NaiveOrder::host], naive.before[stream]);
            }
        }
        testing::internal::GetCapturedStderr();
    }
    EXPECT_GT(std::ranges::min(outcomes), 100);
}

}  // namespace
}  // namespace cubesim::test
