// Properties of the timing of whole kernels.
#include <future>
#include <numeric>

#include "kernels/quant_matmul/generate.hpp"
#include "sim/simulator.hpp"
#include "tests/sim/event_log.hpp"
#include "tests/support/harness.hpp"

namespace cubesim {
namespace {

TEST(KernelTiming, AnyLegalTilingFinishesAndEveryCycleHasACause) {
    std::mt19937_64 random(4);
    for (int run = 0; run < 400; ++run) {
        const Soc soc = load_soc(run % 3 == 0 ? "310P3" : "910B2");
        const Problem problem = test::random_problem(soc, random, 260);
        const Tiling tiling = test::random_tiling(soc, problem, random);
        SCOPED_TRACE(test::describe(problem, tiling));
        const Program program = generate_program(soc, problem, tiling);
        test::EventLog log;
        const Timing timing = simulate_program(soc, program, {}, run % 8 == 0 ? &log : nullptr);
        ASSERT_NEAR(std::reduce(timing.cause_us.begin(), timing.cause_us.end()), timing.duration_us, 1e-6);
        ASSERT_GE(std::ranges::min(timing.cause_us), -1e-9);
        ASSERT_GE(timing.counters.mac_us * tiling.used_cores * soc.clock_mhz, problem.macs() / 8192);
        ASSERT_GE(timing.traffic.l2_written, problem.out_shape().bytes(Format::nd));
        ASSERT_EQ(log.out_of_order, 0);
    }
}

TEST(KernelTiming, ThreadsGetTheSameTimeWhetherOrNotItIsRecorded) {
    const Soc soc = load_soc("910B3");
    const Problem problem{.m = 300, .k = 1024, .n = 1024, .x2_scale_dtype = DType::float32, .per_token = true};
    const Program program = generate_program(soc, problem, test::tiling_for(soc, problem));
    const double alone = simulate_program(soc, program).duration_us;
    std::vector<std::future<Timing>> runs(6);
    for (Count index = 0; auto& run : runs)
        run = std::async(std::launch::async, [&, observed = index++ % 2 == 0] {
            test::EventLog log;
            return simulate_program(soc, program, {}, observed ? &log : nullptr);
        });
    for (auto& run : runs) EXPECT_EQ(run.get().duration_us, alone);
}

}  // namespace
}  // namespace cubesim
