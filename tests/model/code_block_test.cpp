#include "model/isa/code_block.hpp"

#include <gmock/gmock.h>

#include "model/run/repeated_program.hpp"
#include "tests/support/programs.hpp"

namespace cubesim {
namespace {

using test::Code;

Stream batches(std::vector<Code> all) {
    for (Code& code : all) {
        Batch batch{std::move(code)};
        co_yield batch;
    }
}

/// Each of its vector cores issues these batches. The regions are a weight and an activation of 1 KiB, and a workspace.
Program repeating(const std::vector<Code>& all, Count groups = 1) {
    Program program = test::program_of({{CoreKind::vector, {}}}, groups, kib);
    program.launches[0].stream = [all](Count /*group*/, std::size_t /*member*/) { return batches(all); };
    return program;
}

Code loads_at(Bytes offset) {
    return {Copy{in_ub(0), in_gm(0, offset), 1, 64}, ScalarLoad{Register::scale, in_gm(1, offset)},
            VectorOp{.opcode = VectorOpcode::dup, .lanes = 8}};
}

Stream load_again_at(Bytes origin) {
    Batch batch{.instructions = loads_at(32), .name = {1}};
    co_yield batch;
    batch.origins.assign(2, origin);
    if (batch.recall()) co_yield batch;
}

Code read_all(const CheckedProgram& program) {
    Code all;
    for (const Launch& launch : program.launches()) {
        for (Count group = 0; group < launch.groups; ++group) {
            for (CheckedStream stream = program.open(launch, group, 0); stream.peek() != nullptr; stream.advance())
                all.push_back(*stream.peek());
        }
    }
    return all;
}

Count distinct_blocks(const Program& program) {
    Count analysed = 0;
    read_all({load_soc("910B3"), program, [&](std::span<const Instruction> /*code*/) { return ++analysed; }});
    return analysed;
}

TEST(CodeBlocks, AreAnalysedOnceForAllOffsetsAndCores) {
    EXPECT_EQ(distinct_blocks(repeating({loads_at(0), loads_at(64), loads_at(960)}, 8)), 1);
}

TEST(CodeBlocks, GiveBackTheInstructionsThatWereWritten) {
    const std::vector<Code> all{loads_at(4), {}, loads_at(64), {Barrier{}}, {loads_at(8)[0]}, loads_at(0), {}};
    EXPECT_TRUE(read_all({load_soc("910B3"), repeating(all)}) == test::joined(all));
}

TEST(CodeBlocks, DifferByAnythingButAGlobalOffset) {
    std::vector<Code> all(6, loads_at(0));
    std::get<Copy>(all[1][0]).dst.offset = 32;
    std::get<Copy>(all[2][0]).src.region = 1;
    std::get<VectorOp>(all[3][2]).scalar = -0.0F;
    all[4][2].line = 7;
    all[5][2].assumed_after = Pipe::mte2;
    EXPECT_EQ(distinct_blocks(repeating(all)), 6);
}

TEST(CodeBlocks, AreCheckedAtEveryOffset) {
    for (const auto& [offset, fault] :
         {std::pair{964, "weight+964, 64 B: src reaches byte 1028"}, {2, "activation+2"}, {-4, "negative address"}}) {
        const Program program = repeating({loads_at(0), loads_at(offset)});
        EXPECT_THAT([&] { distinct_blocks(program); }, test::throws_with<ProgramError>(fault));
    }
}

TEST(CodeBlocks, AreCheckedAtTheOriginsThatAStreamClaims) {
    const auto replayed_at = [](Bytes origin) {
        Program program = repeating({});
        program.launches[0].stream = [origin](Count /*group*/, std::size_t /*member*/) {
            return load_again_at(origin);
        };
        return read_all({load_soc("910B3"), program});
    };
    EXPECT_TRUE(replayed_at(928) == test::joined({loads_at(32), loads_at(960)}));
    for (const Bytes origin : {960, 2, -64}) EXPECT_THROW(replayed_at(origin), ProgramError);
}

TEST(CodeBlocks, AreCheckedAgainOnAnotherKindOfCore) {
    Program program = repeating({loads_at(0)});
    program.launches[0].members = {CoreKind::cube, CoreKind::vector};
    const Soc soc = load_soc("910B3");
    const CheckedProgram checked(soc, program);
    EXPECT_NE(checked.open(program.launches[0], 0, 1).peek(), nullptr);
    EXPECT_THROW(checked.open(program.launches[0], 0, 0).peek(), ProgramError);
}

TEST(CodeBlocks, TakeBoundedMemoryWhenNoneRepeats) {
    std::vector<Code> all;
    for (Count length = 1; length <= 2000; ++length) all.push_back({ScalarWork{length}});
    auto token = std::make_shared<int>();
    const Soc soc = load_soc("910B3");
    const Program program = repeating(all);
    const CheckedProgram checked(soc, program, [&](std::span<const Instruction> /*code*/) { return token; });
    read_all(checked);
    EXPECT_LT(token.use_count(), 100);
}

TEST(RepeatedProgram, IsGeneratedTwiceAndThenReplayedWithoutWhatValuesIgnore) {
    const Soc soc = load_soc("910B3");
    Count generated = 0;
    Code issued;
    const auto run = [&](RepeatedProgram& repeated) {
        const auto generate = [&] {
            ++generated;
            return repeating({loads_at(0), test::sync(Pipe::vector, Pipe::mte2), loads_at(64)});
        };
        repeated.run(soc, generate, [&](const CheckedProgram& program) { issued = read_all(program); });
    };
    RepeatedProgram repeated;
    for (int time = 0; time < 5; ++time) run(repeated);
    EXPECT_EQ(generated, 2);
    EXPECT_TRUE(issued == test::joined({loads_at(0), loads_at(64)}));

    RepeatedProgram copy = repeated;
    run(copy);
    EXPECT_EQ(generated, 3);
}

TEST(RepeatedProgram, RefusesAnIllegalFlagEveryTime) {
    const Soc soc = load_soc("910B3");
    RepeatedProgram repeated;
    const auto generate = [] { return repeating({test::sync(Pipe::cube, Pipe::mte2)}); };
    for (int time = 0; time < 4; ++time) EXPECT_THROW(repeated.run(soc, generate, read_all), ProgramError);
}

TEST(RepeatedProgram, KeepsNothingOfAProgramThatIsTooLong) {
    const Soc soc = load_soc("910B3");
    const Program program = repeating({loads_at(0), {Barrier{}}}, 40);
    CheckedProgram checked(soc, program);
    EXPECT_EQ(checked.keep_for_values(kib), 0);
    EXPECT_EQ(read_all(checked).size(), 40 * 4);
}

}  // namespace
}  // namespace cubesim
