// A chip without its fixed overheads, on which one timing rule at a time can be worked out by hand.
#pragma once

#include <gtest/gtest.h>

#include "model/chip/soc_parameters.hpp"
#include "sim/simulator.hpp"
#include "tests/sim/event_log.hpp"
#include "tests/support/programs.hpp"

#define EXPECT_CYCLES(actual, expected) EXPECT_NEAR(actual, expected, 1e-6)

namespace cubesim::test {

class TimingRule : public testing::Test {
protected:
    TimingRule() {
        set_parameters(soc, "launch_us=0,core_launch_us=0,issue_cycles=0,vector_issue_cycles=0");
        set_parameters(soc, "busy_latency=0,first_access_latency=0,allocate_latency=0,miss_path_share=1");
    }

    Cycles cycles_of(const Program& program) {
        timing = simulate_program(soc, program, options, &log);
        EXPECT_EQ(log.out_of_order, 0);
        return timing.duration_us * soc.clock_mhz;
    }
    Cycles on_cube(const Code& code, Count groups = 1) {
        return cycles_of(program_of({{CoreKind::cube, code}}, groups));
    }
    Cycles on_vector(const Code& code) { return cycles_of(program_of({{CoreKind::vector, code}})); }
    Cycles lost_to(Penalty penalty) const { return timing.time_on(penalty) * soc.clock_mhz; }
    double dram_rate() const { return soc.dram_gb_s * 1e3 / soc.clock_mhz; }

    static Copy load(std::size_t region, Bytes bytes, Bytes offset = 0, bool bypass = false) {
        return {.dst = in_l1(0), .src = in_gm(region, offset), .bytes = bytes, .bypass_l2 = bypass};
    }
    static Fixpipe write_out(Elements m, Elements n, bool unit_flag = false) {
        return {in_gm(workspace_region), 0, m, n, n * sum_bytes, {}, unit_flag ? UnitFlag::hand_over : UnitFlag::off};
    }

    Soc soc = load_soc("910B2");
    TimingOptions options;
    EventLog log;
    Timing timing;
    const Mmad step{0, 0, 0, 128, 256, 128};  // 8 x 16 x 4 fractals
    const Bytes chunk = 64 * kib;
};

}  // namespace cubesim::test
