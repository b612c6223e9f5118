// A checked reader lets kernels skip the blocks that it knows. An unchecked one has them write every instruction.
#include <set>

#include "kernels/dequant_swiglu/operator.hpp"
#include "kernels/grouped_matmul/operator.hpp"
#include "kernels/quant_matmul/generate.hpp"
#include "kernels/static_quant/operator.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/programs.hpp"

namespace cubesim {
namespace {

struct BlockCounts {
    Count written = 0;
    Count replayed = 0;
};

Stream counted(Stream stream, BlockCounts& counts) {
    for (Batch& batch : stream) {
        ++(batch.recalled != nullptr ? counts.replayed : counts.written);
        co_yield batch;
    }
}

BlockCounts expect_replay_as_written(const Soc& soc, Program program) {
    BlockCounts counts;
    Launch& launch = program.launches[program.main_launch];
    const auto plain = launch.stream;
    launch.stream = [&](Count group, std::size_t member) { return counted(plain(group, member), counts); };
    const CheckedProgram checked(soc, program);
    for (Count group = 0; group < launch.groups; ++group) {
        for (std::size_t member = 0; member < launch.members.size(); ++member) {
            test::Code read;
            for (CheckedStream stream = checked.open(launch, group, member); stream.peek() != nullptr; stream.advance())
                read.push_back(*stream.peek());
            EXPECT_TRUE(read == test::code_of(plain(group, member))) << launch.core_name(group, member);
        }
    }
    return counts;
}

TEST(Replay, GivesWhatTheKernelWouldWriteUnderAnyTiling) {
    std::mt19937_64 random(1);
    std::set<Kernel> replaying;
    for (int run = 0; run < 600 && !HasFailure(); ++run) {
        const Soc soc = load_soc(run % 4 == 0 ? "310P3" : "910B2");
        const Problem problem = test::random_problem(soc, random, 500);
        const Tiling tiling = test::random_tiling(soc, problem, random);
        SCOPED_TRACE(test::describe(problem, tiling));
        if (expect_replay_as_written(soc, generate_program(soc, problem, tiling, true)).replayed > 0)
            replaying.insert(tiling.kernel);
    }
    EXPECT_GE(replaying.size(), 8);
}

TEST(Replay, GivesWhatTheGroupedKernelsWouldWrite) {
    namespace gm = grouped_matmul;
    std::mt19937_64 random(2);
    const Operator& op = operator_named("grouped_matmul");
    for (int run = 0; run < 24; ++run) {
        const DType out = std::array{DType::int32, DType::bfloat16, DType::float16}[run % 3];
        Values values;
        values.set(gm::m, 1 + random() % 6000)
            .set(gm::k, 64 * (1 + random() % 24))
            .set(gm::n, 96 * (1 + random() % 24));
        values.set(gm::experts, 1 + random() % 40).set(gm::out_dtype, out);
        values.set(gm::per_token, out != DType::int32 && run % 2 == 0).set(gm::transpose_x2, run % 4 == 0);
        const SharedPlan plan = op.plan({load_soc("910B3")}, op.call_from_fields(values), {});
        EXPECT_GT(expect_replay_as_written(plan->soc, plan->program()).replayed, 0);
    }
}

TEST(Replay, GivesWhatTheInt4KernelsWouldWrite) {
    namespace gm = grouped_matmul;
    std::mt19937_64 random(4);
    const Operator& op = operator_named("grouped_matmul");
    for (int run = 0; run < 8; ++run) {
        Shape sizes(run % 2 == 0 ? 4 : 9);
        for (Elements& size : sizes) size = static_cast<Elements>(random() % (run % 4 < 2 ? 40 : 200));
        Values values = Values().set(gm::k, 64 * (1 + random() % 40)).set(gm::n, 64 * (1 + random() % 30));
        values.set(gm::group_sizes, sizes).set(gm::x2_dtype, DType::int4);
        const SharedPlan plan =
            op.plan({load_soc("910B3")}, op.call_from_fields(values), parse_settings("used_cores=3", "tile"));
        EXPECT_GT(expect_replay_as_written(plan->soc, plan->program()).replayed, 0);
    }
}

TEST(Replay, GivesWhatTheFusedKernelsWouldWrite) {
    namespace gm = grouped_matmul;
    std::mt19937_64 random(3);
    const Operator& op = operator_named("grouped_swiglu");
    for (int run = 0; run < 6; ++run) {
        Shape sizes(12);
        for (Elements& size : sizes) size = random() % 3 == 0 ? 0 : static_cast<Elements>(random() % 90);
        Values values =
            Values().set(gm::k, 1024).set(gm::n, (run < 4 ? 96 : 192) * (1 + random() % 8)).set(gm::group_sizes, sizes);
        values.set(gm::tensor_lists, run < 2).set(gm::x2_dtype, run < 4 ? DType::int8 : DType::int4);
        const std::string tile = fmt::format("used_cores=2,rows_per_pass=4,chunk_rows={}", run % 2 == 0 ? 64 : 1024);
        const SharedPlan plan = op.plan({load_soc("910B3")}, op.call_from_fields(values), parse_settings(tile, "tile"));
        EXPECT_GT(expect_replay_as_written(plan->soc, plan->program()).replayed, 0);
    }
}

BlockCounts expect_replay_as_written(std::string_view name, std::string_view soc, const Values& values) {
    const Operator& op = operator_named(name);
    const SharedPlan plan = op.plan({load_soc(soc)}, op.call_from_fields(values), {});
    return expect_replay_as_written(plan->soc, plan->program());
}

TEST(Replay, GivesWhatTheQuantizersWouldWrite) {
    using quantizer::k, quantizer::m, quantizer::smoothed, quantizer::x_dtype;
    std::mt19937_64 random(5);
    for (const Elements columns : {32, 96, 1024, 1120, 4096, 9216, 12320}) {
        const Elements rows = 100 + random() % (20'000 / (1 + columns / 256));
        SCOPED_TRACE(fmt::format("{} x {}", rows, columns));
        const auto sizes = [&] { return Values().set(m, rows).set(k, columns); };
        for (const char* soc : {"910B3", "310P3"}) {
            const Values values = sizes().set(x_dtype, DType::float16);
            expect_replay_as_written("dynamic_quant", soc, values);
            EXPECT_GT(expect_replay_as_written("static_quant", soc, values).replayed, 0);
        }
        EXPECT_GT(expect_replay_as_written("dynamic_quant", "910B3", sizes().set(smoothed, true)).replayed, 0);
        expect_replay_as_written("static_quant", "910B3", sizes().set(static_quant::per_tensor, true));
        if (columns > 4096) continue;
        EXPECT_GT(expect_replay_as_written("add_rms_norm_quant", "910B3", sizes().set(m, rows / 8)).replayed, 0);
    }
}

TEST(Replay, GivesWhatDequantSwigluWouldWrite) {
    using quantizer::k, quantizer::m, quantizer::smoothed, quantizer::x_dtype;
    std::mt19937_64 random(6);
    Count replayed = 0;
    for (int run = 0; run < 18; ++run) {
        const Elements shortest = run % 3 == 1 ? 4096 : 128;  // short int32 rows are modelled only in groups
        Values values = Values().set(k, shortest + 128 * (random() % 32)).set(smoothed, run % 2 == 0);
        if (run % 3 > 0) values.set(x_dtype, DType::int32);
        if (run % 3 == 2) {
            Shape sizes(run < 9 ? 7 : 70);
            for (Elements& size : sizes) size = random() % 3 == 0 ? 0 : static_cast<Elements>(random() % 90);
            values.set(dequant_swiglu::group_sizes, sizes);
        } else {
            values.set(m, 1 + random() % 500);
        }
        replayed += expect_replay_as_written("dequant_swiglu", "910B3", values).replayed;
    }
    EXPECT_GT(replayed, 1000);
}

TEST(Replay, TenTimesTheWorkWritesNoMoreBlocks) {
    const Soc soc = load_soc("910B3");
    const auto counts_for = [&](Elements m) {
        const Problem problem{.m = m, .k = 512, .n = 2560};
        const Tiling tiling = test::tiling_for(soc, problem, "kernel=cube_basic,base_m=128,base_n=256,base_k=128");
        return expect_replay_as_written(soc, generate_program(soc, problem, tiling, true));
    };
    const BlockCounts small = counts_for(1024);
    const BlockCounts large = counts_for(10240);
    EXPECT_EQ(large.written, small.written);
    EXPECT_GT(large.replayed, 7 * small.replayed);
}

}  // namespace
}  // namespace cubesim
