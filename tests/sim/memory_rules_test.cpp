// The rules of L2, DRAM, UB's banks and a cold start, each on both sides of its boundary.
#include "tests/sim/timing_rule.hpp"

namespace cubesim {
namespace {

using namespace test;

class MemoryRule : public TimingRule {
protected:
    static Copy to_ub(std::size_t region, Bytes bytes, Bytes offset = 0, bool bypass = false) {
        return {.dst = in_ub(0), .src = in_gm(region, offset), .bytes = bytes, .bypass_l2 = bypass};
    }
    static Copy store(Bytes bytes, Bytes offset = 0) {
        return {.dst = in_gm(workspace_region, offset), .src = in_ub(0), .bytes = bytes};
    }
    static VectorOp add_at(Bytes a, Bytes b, Bytes dst) {
        return {
            .opcode = VectorOpcode::add, .dst = {dst, 256}, .a = {a, 256}, .b = {b, 256}, .lanes = 64, .repeats = 64};
    }

    /// Vector cores, each with code of its own.
    Cycles on_cores(Count cores, const std::function<Code(Count core)>& code) {
        Program program = program_of({{CoreKind::vector, {}}}, cores, 64 * mib);
        program.regions[workspace_region].shape = program.regions[weight_region].shape;
        program.launches.front().stream = [code](Count core, std::size_t /*member*/) { return stream_of(code(core)); };
        return cycles_of(program);
    }

    /// Leaves the shared path as the only limit of a load.
    void speed_up_cores() {
        set_parameters(soc,
                       "miss_line_ns=0,ub_load_bytes_per_cycle=4096,load_latency=0,dram_latency=0,min_load_cycles=0");
        set_parameters(soc, "shared_line_cycles=0");
    }
};

TEST_F(MemoryRule, L2FetchesWholeLinesAndALoadPastItOnlyWhatItAsksFor) {
    on_vector({to_ub(weight_region, 32), to_ub(weight_region, 32, 480)});
    EXPECT_EQ(timing.traffic.dram_read, 512);
    on_vector({to_ub(weight_region, 32), to_ub(weight_region, 32, 512)});
    EXPECT_EQ(timing.traffic.dram_read, 1024);
    on_vector({to_ub(weight_region, 32, 0, true)});
    EXPECT_EQ(timing.traffic.dram_read, 32);

    speed_up_cores();
    Copy short_rows{in_ub(0), in_gm(weight_region), 64, 256, 256, 1024};
    EXPECT_CYCLES(on_vector({short_rows}), 64 * 512 / dram_rate());
    short_rows.bypass_l2 = true;
    EXPECT_CYCLES(on_vector({short_rows}), 64 * 256 / dram_rate());
}

TEST_F(MemoryRule, AShortRequestWeighsMoreOnThePathThanItsBytes) {
    speed_up_cores();
    const auto rows_of = [&](Bytes width, Bytes pitch) {
        return on_vector({Copy{in_ub(0), in_gm(activation_region), 64, width, width, pitch}}) *
               soc.l2_read_bytes_per_cycle / 64;
    };
    EXPECT_CYCLES(rows_of(128, 1024), soc.min_request_bytes);
    EXPECT_CYCLES(rows_of(256, 1024), 256);
    EXPECT_EQ(lost_to(Penalty::misaligned_rows), 0);
    EXPECT_CYCLES(rows_of(256, 1024 + 128), 2 * soc.min_request_bytes);
    EXPECT_GT(lost_to(Penalty::misaligned_rows), 0);
}

TEST_F(MemoryRule, HitsAndMissesTakeTurnsOnOnePath) {
    speed_up_cores();
    set_parameters(soc, "miss_path_share=0.85");
    const auto miss_after_hit_of = [&](Bytes bytes) {
        return on_cores(2, [&](Count core) {
            return Code{core == 0 ? to_ub(activation_region, bytes) : to_ub(weight_region, chunk)};
        });
    };
    const Cycles fetching = chunk / dram_rate();
    EXPECT_CYCLES(miss_after_hit_of(2 * chunk), 2 * chunk / soc.l2_read_bytes_per_cycle + 0.85 * fetching);
    // A few hits fit into the gaps that DRAM leaves.
    EXPECT_CYCLES(miss_after_hit_of(chunk / 2), fetching);
}

TEST_F(MemoryRule, AMissWaitsForTheWriteBacksThatAreDueInARunningModelOnly) {
    speed_up_cores();
    const Code code{store(chunk), Barrier{}, to_ub(weight_region, chunk)};
    set_parameters(soc, "store_latency=0,store_bytes_per_cycle=4096");
    const Cycles storing = chunk / soc.l2_write_bytes_per_cycle;
    const Cycles fetching = chunk / dram_rate();
    EXPECT_CYCLES(on_vector(code), soc.write_back_cost * fetching + fetching);
    EXPECT_NEAR(lost_to(Penalty::write_backs), soc.write_back_cost * fetching - storing, 0.01);
    EXPECT_EQ(timing.traffic.dram_written, chunk);

    // DRAM's idle time is enough for them.
    EXPECT_CYCLES(on_vector({store(chunk), Barrier{}, ScalarWork{1000}, to_ub(weight_region, chunk)}),
                  storing + 1000 * soc.scalar_cycles + fetching);
    options.cold_activations = true;
    EXPECT_CYCLES(on_vector(code), storing + fetching);
    EXPECT_EQ(timing.traffic.dram_written, 0);
}

TEST_F(MemoryRule, RewritingALineDirtiesNothingNew) {
    set_parameters(soc, "allocate_latency=1000");
    const Cycles each = chunk / soc.store_bytes_per_cycle + soc.store_latency;
    EXPECT_CYCLES(on_vector({store(chunk), Barrier{}, store(chunk)}), 2 * each + 1000);
    EXPECT_EQ(timing.traffic.dram_written, chunk);
    EXPECT_CYCLES(on_vector({store(chunk), Barrier{}, store(chunk, chunk)}), 2 * each + 2000);
}

TEST_F(MemoryRule, StoresWaitForWriteBacksOnceTheBufferIsFull) {
    const auto write = [&](Count chunks) {
        return on_cores(16, [&](Count core) {
            Code code;
            for (Count each = 0; each < chunks; ++each) code.emplace_back(store(chunk, (core * chunks + each) * chunk));
            return code;
        });
    };
    EXPECT_CYCLES(write(4), 4 * chunk / soc.store_bytes_per_cycle + soc.store_latency);
    EXPECT_EQ(lost_to(Penalty::write_backs), 0);
    const Cycles writing_back = soc.write_back_cost * (64 * mib - soc.write_buffer_bytes) / dram_rate();
    const Cycles cycles = write(64);
    EXPECT_NEAR(cycles, writing_back, 0.03 * writing_back);
    EXPECT_GT(timing.counters.aiv_mte3_us, 0.9 * timing.duration_us);
    EXPECT_GT(lost_to(Penalty::write_backs), cycles / 3);
}

TEST_F(MemoryRule, AStoreQueuesBehindTheLoadsOfItsOwnTimeAndNotOfItsPlaceInTheStream) {
    set_parameters(soc, "dram_gb_s=10,store_bytes_per_cycle=4096,store_latency=0,write_back_cost=0");
    const Cycles loading = chunk / dram_rate();
    const Cycles alone = chunk / soc.l2_write_bytes_per_cycle;
    // Core 1 issues its store at once, but it starts only after the vector work. Core 0 loads in the meantime.
    const auto storing_after = [&](Count repeats) {
        const VectorOp work{.from = DType::int32, .lanes = 64 * 255};
        on_cores(2, [&](Count core) {
            if (core == 0) return Code{ScalarWork{1000}, to_ub(weight_region, chunk)};
            return joined({Code(repeats, work), sync(Pipe::vector, Pipe::mte3), {store(chunk)}});
        });
        return 2 * timing.counters.aiv_mte3_us * soc.clock_mhz;
    };
    EXPECT_CYCLES(storing_after(1), alone);
    EXPECT_CYCLES(storing_after(10), 2 * soc.store_wait_factor * alone);
    EXPECT_CYCLES(storing_after(10 + static_cast<Count>(loading / 255)), alone);
}

TEST_F(MemoryRule, APendingStoreHoldsUpOnlyWhatWaitsForIt) {
    const Cycles storing = chunk / soc.store_bytes_per_cycle;
    const Code late_store =
        joined({{VectorOp{.from = DType::int32, .lanes = 64 * 255}}, sync(Pipe::vector, Pipe::mte3), {store(chunk)}});
    const Cycles stored = on_vector(late_store);
    EXPECT_CYCLES(on_vector(joined({late_store, {to_ub(activation_region, 1024)}})), stored);
    EXPECT_CYCLES(on_vector(joined({late_store, sync(Pipe::mte3, Pipe::scalar)})), stored + soc.flag_latency);

    // The scalar unit stands still once the queue is full.
    const auto scalar_work_ends = [&](Count more_stores) {
        return on_vector(joined({late_store, Code(more_stores, store(chunk)), {ScalarWork{1'000'000}}})) -
               1e6 * soc.scalar_cycles;
    };
    const Cycles first_starts = stored - storing - soc.store_latency;
    EXPECT_CYCLES(scalar_work_ends(soc.queue_depth - 2), 0);
    EXPECT_CYCLES(scalar_work_ends(soc.queue_depth + 1), first_starts + storing);
}

TEST_F(MemoryRule, CoresThatReadOneLinePastL2SlowDramDown) {
    speed_up_cores();
    const auto apart = [&](Bytes distance, bool bypass) {
        return on_cores(2, [&](Count core) { return Code{to_ub(weight_region, chunk, core * distance, bypass)}; });
    };
    const Cycles fetching = chunk / dram_rate();
    EXPECT_CYCLES(apart(384, true), (1 + soc.same_address_cost) * fetching);
    EXPECT_CYCLES(apart(512, true), 2 * fetching);
    EXPECT_CYCLES(apart(0, false), fetching + chunk / soc.l2_read_bytes_per_cycle);
}

TEST_F(MemoryRule, LatencyGrowsWithTheLaunchUntilItFillsTheChip) {
    set_parameters(soc, "busy_latency=240");
    const auto latency_with = [&](Count cores) {
        return on_cores(cores, [&](Count core) { return core == 0 ? Code{to_ub(activation_region, 32)} : Code{}; }) -
               soc.min_load_cycles;
    };
    EXPECT_CYCLES(latency_with(1), soc.load_latency);
    EXPECT_CYCLES(latency_with(13), soc.load_latency + 120);
    EXPECT_CYCLES(latency_with(25), soc.load_latency + 240);
    EXPECT_CYCLES(latency_with(48), soc.load_latency + 240);
}

TEST_F(MemoryRule, ARepeatLastsAsLongAsItsBusiestBankGroupNeeds) {
    const auto per_repeat = [&](const VectorOp& op) { return (on_vector({op}) - soc.vector_latency) / 64; };
    EXPECT_CYCLES(per_repeat(add_at(0, 64 * kib + 256, 128 * kib)), 1);
    EXPECT_EQ(lost_to(Penalty::bank_conflicts), 0);
    EXPECT_CYCLES(per_repeat(add_at(0, 64 * kib + 224, 128 * kib)), 2);
    EXPECT_CYCLES(lost_to(Penalty::bank_conflicts), 64);
    EXPECT_CYCLES(per_repeat(add_at(0, 0, 128 * kib)), 1);

    // A result meets the next repeat's source if it lies in the same banks, and out of step.
    EXPECT_CYCLES(per_repeat(add_at(0, 64 * kib + 256, 16 * kib)), 1);
    EXPECT_CYCLES(per_repeat(add_at(0, 64 * kib + 256, 16 * kib + 32)), 2);
    EXPECT_CYCLES(per_repeat(add_at(0, 64 * kib + 256, 128 * kib + 32)), 1);

    const auto scattered = [](Count blocks) {
        return VectorOp{.opcode = VectorOpcode::vcopy,
                        .dst = {64 * kib, 32, 32 * blocks},
                        .a = {0, 256},
                        .lanes = 64,
                        .repeats = 64};
    };
    EXPECT_CYCLES(per_repeat(scattered(144)), 8);
    EXPECT_CYCLES(per_repeat(scattered(145)), 1);

    set_parameters(soc, "ub_bank_groups=0");
    EXPECT_CYCLES(per_repeat(add_at(0, 64 * kib + 256, 128 * kib)), soc.two_input_repeat_cycles);
}

TEST_F(MemoryRule, TheScalarUnitMissesOnceForEachLineOfItsCache) {
    const auto reading = [&](std::initializer_list<Bytes> offsets) {
        Code code;
        for (const Bytes offset : offsets) code.emplace_back(ScalarLoad{.src = in_gm(activation_region, offset)});
        return on_vector(code) / soc.load_latency;
    };
    EXPECT_CYCLES(reading({0, 60, 4}), 1);
    EXPECT_CYCLES(reading({0, 64, 0}), 2);
    EXPECT_CYCLES(reading({0, soc.scalar_cache_bytes, 0}), 3);
    set_parameters(soc, "scalar_cache_bytes=0");
    EXPECT_CYCLES(reading({0, 0}), 2);
}

TEST_F(MemoryRule, OnlyACoreThatStartsColdFetchesItsCodeAndWaitsForItsArguments) {
    const ScalarWork line{128, ScalarWork::Kind::start_up};
    const Cycles fetched = on_cube({line, line});
    set_parameters(soc, "first_access_latency=1000");
    EXPECT_CYCLES(on_cube({line, line}), fetched + 1000);
    set_parameters(soc, "core_launch_us=1");
    options.warm_code = true;
    EXPECT_CYCLES(on_cube({line, line}, 24), 24 * soc.clock_mhz + 256 * soc.scalar_cycles);
    EXPECT_CYCLES(timing.time_on(Cause::launch), timing.duration_us);
}

}  // namespace
}  // namespace cubesim
