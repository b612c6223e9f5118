#include "base/interrupt.hpp"

#include <future>

#include "sim/simulator.hpp"
#include "tests/support/programs.hpp"

namespace cubesim {
namespace {

Stream endless_work() {
    Batch batch;
    for (;;) {
        batch.instructions.assign(1000, ScalarWork{1});
        co_yield batch;
    }
}

/// The poll waits for another thread's simulation, as Python's waits for whoever holds the interpreter.
TEST(SimulationInterrupt, StopsEndlessWorkAndLeavesSystemcUsable) {
    struct Stop : std::exception {};
    const Soc soc = load_soc("910B2");
    const Program brief = test::program_of({{CoreKind::cube, {ScalarWork{1000}}}}, 2);
    const double brief_us = simulate_program(soc, brief).duration_us;
    Program endless = brief;
    endless.launches.front().stream = [](Count /*group*/, std::size_t /*member*/) { return endless_work(); };
    {
        int polls = 0;
        const InterruptPoller poller([&] {
            EXPECT_EQ(std::async(std::launch::async, [&] { return simulate_program(soc, brief); }).get().duration_us,
                      brief_us);
            if (++polls == 3) throw Stop();
        });
        EXPECT_THROW(simulate_program(soc, endless), Stop);
    }
    EXPECT_EQ(simulate_program(soc, brief).duration_us, brief_us);
}

}  // namespace
}  // namespace cubesim
