// Each timing rule on a few instructions, against cycles worked out from the SoC's parameters.
#include "base/error.hpp"
#include "tests/sim/timing_rule.hpp"

namespace cubesim {
namespace {

using namespace test;
using enum Pipe;

TEST_F(TimingRule, AnMmadTakesACyclePerFractalAndQueuedOnesHideTheirLatency) {
    EXPECT_CYCLES(on_cube({Mmad{0, 0, 0, 17, 16, 33}}), 4 + soc.mmad_latency);
    EXPECT_CYCLES(on_cube({Mmad{.m = 16, .n = 16, .k = 129, .operands = DType::int4}}), 3 + soc.mmad_latency);
    EXPECT_CYCLES(on_cube({Mmad{.m = 1, .n = 16, .k = 129, .operands = DType::float16}}), 9 + soc.mmad_latency);
    EXPECT_CYCLES(on_cube({step, step}), 1024 + soc.mmad_latency);
    EXPECT_CYCLES(on_cube({step, Barrier{cube}, step}), 1024 + 2 * soc.mmad_latency);
    EXPECT_CYCLES(timing.counters.mac_us, timing.duration_us);
}

TEST_F(TimingRule, LoadsIntoL0GoAtTheirPortsRates) {
    EXPECT_CYCLES(on_cube({Load2d{{Space::l0a, 0}, 0, 8}}), 4096 / soc.l0a_bytes_per_cycle + soc.l0_latency);
    EXPECT_CYCLES(on_cube({Load2d{.dst = {Space::l0b, 0}, .repeat = 8, .gap = 1, .transpose = true}}),
                  8192 / soc.l0b_bytes_per_cycle + soc.l0_latency);
    EXPECT_CYCLES(on_cube({Load2d{{Space::l0b, 0}, 0, 2, 1, 3, 0, true, DType::int4}}),
                  4096 / soc.int4_transpose_bytes_per_cycle + soc.l0_latency);
    EXPECT_CYCLES(on_cube({Load3d{0, 0, 16, 0, 0, 16, 128, Space::l0b}}),
                  soc.load3d_cycles + 2048 / soc.l0b_bytes_per_cycle + soc.l0_latency);
    EXPECT_CYCLES(on_cube({Load3d{0, 0, 16, 0, 0, 16, 128}}),
                  soc.load3d_cycles + 2048 / soc.l0a_bytes_per_cycle + soc.l0_latency);
    EXPECT_CYCLES(on_cube({LoadTable{Space::bias_table, 0, 1024}}), 1024 / soc.table_bytes_per_cycle + soc.l0_latency);
}

TEST_F(TimingRule, PipesOverlapUnlessAFlagOrdersThem) {
    const Cycles loading = on_cube({load(activation_region, chunk)});
    EXPECT_CYCLES(loading, chunk / soc.l1_load_bytes_per_cycle + soc.load_latency);
    EXPECT_CYCLES(on_cube({load(activation_region, chunk), step}), std::max(loading, 512 + soc.mmad_latency));
    EXPECT_CYCLES(on_cube(joined({{load(activation_region, chunk)}, sync(mte2, cube), {step}})),
                  loading + soc.flag_latency + 512 + soc.mmad_latency);
    EXPECT_CYCLES(timing.time_on(Cause::l2) * soc.clock_mhz, loading);
}

TEST_F(TimingRule, AFullQueueHoldsUpTheOtherPipes) {
    const auto load_after = [&](Count mmads) {
        Code code(mmads, step);
        code.emplace_back(load(activation_region, 128));
        on_cube(code);
        return log.last_start;
    };
    EXPECT_CYCLES(load_after(soc.queue_depth + 1), 0);
    EXPECT_CYCLES(load_after(soc.queue_depth + 3), 2 * 512);
}

TEST_F(TimingRule, TheScalarUnitTakesTimeToIssueAndToSetUp) {
    set_parameters(soc, "issue_cycles=600,vector_issue_cycles=100,launch_us=1,core_launch_us=0.5");
    const Cycles launch = 1.5 * soc.clock_mhz;
    EXPECT_CYCLES(on_cube({step, step}), launch + 1200 + 512 + soc.mmad_latency);
    EXPECT_CYCLES(on_vector({VectorOp{.from = DType::int32, .lanes = 64}}), launch + 100 + 1 + soc.vector_latency);
    EXPECT_CYCLES(on_cube({ScalarWork{100}}, 4), 3 * soc.clock_mhz + 100 * soc.scalar_cycles);
    EXPECT_CYCLES(on_cube({ScalarWork{.kind = ScalarWork::Kind::mailbox}}), launch + soc.mailbox_us * soc.clock_mhz);
    options.static_graph = true;
    EXPECT_CYCLES(on_cube({ScalarWork{100}}), launch + 100 * soc.static_scalar_share * soc.scalar_cycles);
}

TEST_F(TimingRule, LoneVectorCoresAreStartedInPairs) {
    set_parameters(soc, "core_launch_us=1");
    EXPECT_CYCLES(cycles_of(program_of({{CoreKind::vector, {}}}, 7)), 4 * soc.clock_mhz);
    EXPECT_CYCLES(cycles_of(program_of({{CoreKind::cube, {}}, {CoreKind::vector, {}}}, 7)), 7 * soc.clock_mhz);
}

TEST_F(TimingRule, AFewCoresFetchColdCodeSideBySideAndManyQueueForIt) {
    const ScalarWork ten_lines{1280, ScalarWork::Kind::start_up};
    const Cycles turn = soc.cycles_in_ns(soc.code_line_ns);
    const Cycles own = soc.code_latency + 128 * soc.scalar_cycles;
    EXPECT_CYCLES(on_cube({ten_lines}), 10 * (turn + own));
    EXPECT_CYCLES(on_cube({ten_lines}, 3), 10 * (turn + own) + 2 * turn);
    EXPECT_CYCLES(on_cube({ten_lines}, 24), 24 * 10 * turn + own);
    EXPECT_CYCLES(timing.time_on(Cause::launch), timing.duration_us);
    EXPECT_NEAR(on_cube({ScalarWork{128'000, ScalarWork::Kind::start_up}}), 1000 * (turn + own), 1e-3);
    options.static_graph = true;
    EXPECT_CYCLES(on_cube({ten_lines}), soc.static_start_share * 10 * (turn + own));
}

TEST_F(TimingRule, FlagsTakePlacesInTheQueue) {
    Code code{step, step};
    for (Count pair = 0; pair < soc.queue_depth; ++pair) code = joined({code, sync(mte1, cube)});
    code.emplace_back(ScalarWork{10'000});
    EXPECT_GE(on_cube(code), 512 + 10'000 * soc.scalar_cycles);
}

TEST_F(TimingRule, ColdWeightsComeFromDramOnceUnlessTheyBypassL2) {
    const Count lines = chunk / soc.l2_line_bytes;
    const Cycles miss = lines * soc.cycles_in_ns(soc.miss_line_ns);
    const Cycles hit = chunk / soc.l1_load_bytes_per_cycle;
    EXPECT_CYCLES(on_cube({load(weight_region, chunk)}), miss + soc.load_latency + soc.dram_latency);
    EXPECT_CYCLES(on_cube({load(weight_region, chunk), load(weight_region, chunk)}), miss + hit + soc.load_latency);
    EXPECT_EQ(timing.traffic.l2_hit_rate(), 0.5);
    on_cube({load(weight_region, chunk, 0, true), load(weight_region, chunk, 0, true)});
    EXPECT_EQ(timing.traffic.dram_read, 2 * chunk);
    options = {.warm_weights = true, .cold_activations = true};
    EXPECT_CYCLES(on_cube({load(weight_region, chunk)}), hit + soc.load_latency);
    EXPECT_CYCLES(on_cube({load(activation_region, chunk)}), miss + soc.load_latency + soc.dram_latency);
}

TEST_F(TimingRule, AShortRowThatMissesCostsAsMuchAsAWholeLine) {
    for (const Bytes width : {64, 512}) {
        // The miss comes on top of the row's bytes, and hides the time of its request.
        const Cycles each = soc.cycles_in_ns(soc.miss_line_ns) + width / soc.nd2nz_bytes_per_cycle;
        EXPECT_CYCLES(on_cube({Nd2Nz{0, in_gm(weight_region), 256, width, 4096, 256}}),
                      256 * each + soc.load_latency + soc.dram_latency);
    }
}

TEST_F(TimingRule, ALoadFetchesJustWhatL2LacksOfItsRange) {
    on_cube({load(weight_region, 32), load(weight_region, 4 * chunk)});
    EXPECT_EQ(timing.traffic.dram_read, 4 * chunk);
    on_cube({load(weight_region, 4 * chunk), load(weight_region, chunk, chunk + 32)});
    EXPECT_EQ(timing.traffic.dram_read, 4 * chunk);
    on_cube({Nd2Nz{0, in_gm(weight_region), 64, 512, 1024, 64}, load(weight_region, chunk)});
    EXPECT_EQ(timing.traffic.dram_read, chunk);
}

TEST_F(TimingRule, ALaunchFindsInL2WhatEarlierOnesReadOrWrote) {
    const Code reads{load(weight_region, chunk), load(workspace_region, chunk)};
    on_cube(reads);
    EXPECT_EQ(timing.traffic.dram_read, 2 * chunk);

    Program program = program_of({{CoreKind::cube, {load(weight_region, chunk), write_out(128, 128)}}});
    program.launches.push_back(program_of({{CoreKind::cube, reads}}).launches.front());
    program.main_launch = 1;
    EXPECT_CYCLES(cycles_of(program), 2 * chunk / soc.l1_load_bytes_per_cycle + soc.load_latency);
    EXPECT_EQ(timing.traffic.dram_read, 0);
}

TEST_F(TimingRule, CoresShareTheBandwidthOfDramAndOfL2) {
    set_parameters(soc, "same_address_cost=1");
    EXPECT_CYCLES(on_cube({load(weight_region, chunk, 0, true)}, 24),
                  24 * chunk / dram_rate() + soc.load_latency + soc.dram_latency);
    set_parameters(soc, "shared_line_cycles=0");
    EXPECT_CYCLES(on_cube({load(activation_region, chunk)}, 24),
                  24 * chunk / soc.l2_read_bytes_per_cycle + soc.load_latency);
    set_parameters(soc, "l2_write_bytes_per_cycle=500");
    EXPECT_CYCLES(on_cube({write_out(128, 128)}, 24), 24 * chunk / 500.0);
}

TEST_F(TimingRule, ReadersOfOneLineTakeTurns) {
    set_parameters(soc, "l2_read_bytes_per_cycle=1e6,shared_line_cycles=1");
    EXPECT_CYCLES(on_cube({load(activation_region, chunk)}, 24),
                  24.0 * chunk / soc.l2_line_bytes * soc.shared_line_cycles + soc.load_latency);
}

TEST_F(TimingRule, L2DropsWhatWasUsedLeastRecentlyAndWritesOutputBack) {
    set_parameters(soc, "l2_bytes=1048576");
    options.cold_activations = true;
    const auto sweep_twice = [&](Count chunks) {
        Code code;
        for (Count i = 0; i < 2 * chunks; ++i) code.emplace_back(load(weight_region, chunk, i % chunks * chunk));
        cycles_of(program_of({{CoreKind::cube, code}}, 1, 4 * mib));
        return timing.traffic.dram_read / chunk;
    };
    EXPECT_EQ(sweep_twice(16), 16);
    EXPECT_EQ(sweep_twice(17), 34);

    Code writes;
    for (Count i = 0; i < 40; ++i) writes.emplace_back(Fixpipe{in_gm(weight_region, i * chunk), 0, 128, 128, 512});
    Program writer = program_of({{CoreKind::cube, writes}}, 1, 4 * mib);
    writer.regions[weight_region].role = Role::output;
    cycles_of(writer);
    EXPECT_EQ(timing.traffic.dram_written, 24 * chunk);
}

TEST_F(TimingRule, Nd2NzPaysForShortRowsAndForUnalignedOnes) {
    const auto rows_of = [&](Bytes width, Bytes pitch, Count rows = 256) {
        return cycles_of(program_of({{CoreKind::cube, {Nd2Nz{0, in_gm(activation_region), rows, width, pitch, 256}}}},
                                    1, 2 * mib)) -
               soc.load_latency;
    };
    EXPECT_CYCLES(rows_of(2048, 4096, 1), soc.min_load_cycles);
    EXPECT_CYCLES(rows_of(2048, 4096), 256 * 2048 / soc.nd2nz_bytes_per_cycle);
    EXPECT_CYCLES(rows_of(128, 4096), 256 * soc.row_cycles);
    // The pitch decides whether a row makes a request for each line or for each 128 bytes, and whether it is shifted.
    EXPECT_CYCLES(rows_of(256, 4096 + 256), 256 * soc.row_cycles);
    EXPECT_EQ(lost_to(Penalty::misaligned_rows), 0);
    EXPECT_CYCLES(rows_of(256, 4096 + 128), 256 * 2 * soc.row_cycles);
    EXPECT_NEAR(lost_to(Penalty::misaligned_rows), 256 * soc.row_cycles, 0.01);
    EXPECT_CYCLES(rows_of(256, 4096 + 64), 256 * 2.5 * (soc.row_cycles + soc.unaligned_row_cycles));
    // At an odd pitch a row touches one piece more, except when it happens to start on one.
    EXPECT_CYCLES(rows_of(2048, 4097), 256 * (17 - 1.0 / 128) * (soc.row_cycles + soc.unaligned_row_cycles));
}

TEST_F(TimingRule, TheFixpipePaysForRowsThatStraddleLines) {
    EXPECT_CYCLES(on_cube({write_out(128, 256)}), 131072 / soc.fixpipe_bytes_per_cycle + soc.fixpipe_latency);
    EXPECT_CYCLES(on_cube({write_out(32, 64)}), 8192 / soc.fixpipe_bytes_per_cycle + soc.fixpipe_latency);
    // At a pitch of 640 bytes three rows in four start inside a line.
    EXPECT_CYCLES(on_cube({write_out(192, 160)}),
                  122880 / soc.fixpipe_bytes_per_cycle + 2 * 144 * soc.partial_line_cycles + soc.fixpipe_latency);
    EXPECT_NEAR(lost_to(Penalty::misaligned_rows), 2 * 144 * soc.partial_line_cycles, 0.01);
    EXPECT_CYCLES(on_cube({Fixpipe{in_gm(workspace_region), 0, 16, 512, 512, {DType::int8}}}),
                  8192 / soc.sums_per_cycle + soc.fixpipe_latency);
}

TEST_F(TimingRule, WithTheUnitFlagCubeAndFixpipeTrailEachOther) {
    Mmad last = step;
    last.unit_flag = UnitFlag::hand_over;
    const Cycles draining = 131072 / soc.fixpipe_bytes_per_cycle;
    EXPECT_CYCLES(on_cube({last, write_out(128, 256, true)}), soc.mmad_latency + draining + soc.fixpipe_latency);
    EXPECT_CYCLES(timing.counters.fixpipe_us, timing.duration_us);
    EXPECT_CYCLES(on_cube({last, write_out(128, 256, true), last, step}),
                  soc.mmad_latency + draining + 512 + soc.mmad_latency);
}

TEST_F(TimingRule, TheVectorCoreLoadsComputesAndStores) {
    EXPECT_CYCLES(on_vector({VectorOp{.from = DType::int32, .lanes = 640}}), 10 + soc.vector_latency);
    EXPECT_CYCLES(on_vector({VectorOp{.opcode = VectorOpcode::mul,
                                      .dst = {0, 256},
                                      .a = {0, 256},
                                      .b = {4096, 256},
                                      .lanes = 50,
                                      .repeats = 10}}),
                  10 * soc.two_input_repeat_cycles + soc.vector_latency);
    EXPECT_CYCLES(on_vector({VectorOp{.opcode = VectorOpcode::max, .a = {256, 256}, .lanes = 64, .repeats = 10}}),
                  10 * soc.chained_repeat_cycles + soc.vector_latency);
    EXPECT_CYCLES(on_vector({Copy{in_ub(0), in_gm(activation_region), 1, chunk}}),
                  chunk / soc.ub_load_bytes_per_cycle + soc.load_latency);
    EXPECT_CYCLES(on_vector({Copy{in_gm(workspace_region), in_ub(0), 1, chunk}}),
                  chunk / soc.store_bytes_per_cycle + soc.store_latency);
}

TEST_F(TimingRule, ACrossCoreWaitEndsWhenTheSettersPipeHasDrained) {
    const Code vector_side{CrossWait{4}, VectorOp{.from = DType::int32, .lanes = 64}};
    EXPECT_CYCLES(cycles_of(program_of({{CoreKind::cube, {step, CrossSet{cube, 4}}}, {CoreKind::vector, vector_side}})),
                  512 + soc.mmad_latency + soc.cross_flag_latency + 1 + soc.vector_latency);
    EXPECT_EQ(timing.critical_core, "core0.veccore0");
}

TEST_F(TimingRule, ABarrierOfTheWholeChipWaitsForTheLastCore) {
    set_parameters(soc, "core_launch_us=1,cross_flag_latency=0");
    on_cube({CrossSet{mte3, 0, "", Scope::chip}, CrossWait{0, "", Scope::chip}}, 3);
    EXPECT_CYCLES(timing.counters.aicore_time_us, (2 + 1 + 0) / 3.0);
}

TEST_F(TimingRule, The310pLeavesL0cThroughItsVectorUnit) {
    soc = load_soc("310P3");
    set_parameters(soc, "launch_us=0,core_launch_us=0,vector_issue_cycles=0");
    EXPECT_CYCLES(cycles_of(program_of({{CoreKind::unified, {L0cToUb{0, 0, 4, 32}}}})),
                  2048 / soc.sums_per_cycle + soc.vector_latency);
}

TEST_F(TimingRule, ADeadlockSaysWhoWaitsForWhat) {
    const auto run = [&] {
        cycles_of(program_of(
            {{CoreKind::cube, {CrossWait{5, "slot free"}}}, {CoreKind::vector, {WaitFlag{{mte2, vector, 1}}}}}));
    };
    EXPECT_THAT(run, testing::ThrowsMessage<ProgramError>(testing::ContainsRegex(
                         "core0.cubecore0 waits at XWAIT +5 .slot free.\n.*core0.veccore0 waits at WAIT +MTE2>V 1")));
    EXPECT_CYCLES(on_cube({step}), 512 + soc.mmad_latency);
}

}  // namespace
}  // namespace cubesim
