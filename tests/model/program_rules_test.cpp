// What the executor and the hazard check refuse.
#include "base/error.hpp"
#include "model/check/hazard_check.hpp"
#include "model/run/executor.hpp"
#include "tests/support/programs.hpp"

namespace cubesim {
namespace {

using namespace test;

void execute_on(const char* soc, CoreKind kind, const Code& code) {
    std::vector<std::byte> input(mib);
    execute_program({load_soc(soc), program_of({{kind, code}})}, {input.data(), input.data()}, {});
}

TEST(Legality, AnIllegalInstructionIsNamedWithItsField) {
    const Address weight = in_gm(weight_region);
    const std::vector<std::tuple<Instruction, const char*, const char*>> cases{
        {Mmad{0, 0, 0, 0, 16, 32}, "MMAD", "m must be from 1"},
        {Mmad{.m = 16, .n = 16, .k = 16, .operands = DType::float32}, "MMAD",
         "operands must be int8, int4, float16 or"},
        {Load2d{{Space::l0a, 0}, 0, 1, 1, 3, 0, true, DType::int4}, "LOAD2DT", "dst must be in L0B"},
        {Load2d{{Space::l0b, 0}, 0, 2, 1, 2, 0, true, DType::int4}, "LOAD2DT", "pair gap puts a fractal where"},
        {Nd2Nz{0, weight, 3, 96, 96, 4, false, 2}, "ND2NZ", "rows must be from 1 to 2"},
        {Mmad{512, 0, 0, 16, 16, 32}, "MMAD", "c must be a multiple of 1024"},
        {Mmad{0, 0, 0, 256, 256, 32}, "MMAD", "c reaches byte 262144 of L0C, which has 131072"},
        {Copy{in_l1(512 * kib - 32), weight, 1, 64}, "COPY", "dst reaches byte 524320 of L1"},
        {Copy{in_l1(0), weight, 4096, 32, 32, 32}, "COPY", "bursts must be from 1 to 4095"},
        {Copy{weight, in_l1(0), 1, 32}, "COPY", "dst is an input"},
        {Nd2Nz{0, weight, 2, 32, 65536, 16}, "ND2NZ", "pitch must be from 1 to 65535"},
        {Load2d{{Space::l0b, 0}, 0, 256}, "LOAD2D", "repeat must be from 1 to 255"},
        {LoadTable{Space::bias_table, 0, 2048}, "LOAD_BT", "bytes reaches byte 2048"},
        {Fixpipe{in_gm(workspace_region), 0, 16, 16, 64, {DType::bfloat16}}, "FIXPIPE",
         "conversion must be raw, float16 or int8"},
        {VectorOp{.opcode = VectorOpcode::dup, .lanes = 8}, "DUP", "pipe is not in this kind of core"},
        {SetFlag{{Pipe::mte2, Pipe::mte1, 8}}, "SET", "id must be from 0 to 7"},
    };
    for (const auto& [instruction, mnemonic, fault] : cases) {
        const auto run = [code = Code{instruction}] { execute_on("910B3", CoreKind::cube, code); };
        EXPECT_THAT(run, testing::AllOf(throws_with<ProgramError>(mnemonic), throws_with<ProgramError>(fault)));
    }
    EXPECT_THAT([&] { execute_on("310P3", CoreKind::unified, {Nd2Nz{0, weight, 1, 32, 32, 16}}); },
                throws_with<ProgramError>("only on A2/A3"));
}

/// Loads a block of UB and stores it to an output of that size.
Program through_ub(const Code& between, Bytes loaded = 64, Count groups = 1) {
    constexpr std::size_t output = 3;
    Program program = program_of({{CoreKind::vector, joined({{Copy{in_ub(0), in_gm(weight_region), 1, loaded}},
                                                             between,
                                                             {Copy{in_gm(output), in_ub(0), 1, 64}}})}},
                                 groups);
    program.regions.push_back({"out", Role::output, {1, 1, 64}});
    return program;
}

TEST(HazardCheck, OnlyAChainOfFlagsOrdersTwoPipes) {
    const Soc soc = load_soc("910B3");
    EXPECT_NO_THROW(check_program(soc, through_ub(sync(Pipe::mte2, Pipe::mte3))));
    EXPECT_NO_THROW(
        check_program(soc, through_ub(joined({sync(Pipe::mte2, Pipe::vector), sync(Pipe::vector, Pipe::mte3)}))));
    EXPECT_NO_THROW(check_program(soc, through_ub({Barrier{}})));
    for (const Code& weaker :
         {Code{}, sync(Pipe::mte2, Pipe::vector), sync(Pipe::mte3, Pipe::mte2), Code{Barrier{Pipe::mte2}}}) {
        EXPECT_THAT([&] { check_program(soc, through_ub(weaker)); }, throws_with<ProgramError>("race on UB"));
    }
}

TEST(HazardCheck, TwoCoresMayNotWriteTheSameOutput) {
    EXPECT_THAT([] { check_program(load_soc("910B3"), through_ub(sync(Pipe::mte2, Pipe::mte3), 64, 2)); },
                throws_with<ProgramError>("race on out"));
}

TEST(HazardCheck, AnUnwrittenByteMayNotReachTheOutput) {
    EXPECT_THAT([] { check_program(load_soc("910B3"), through_ub(sync(Pipe::mte2, Pipe::mte3), 63)); },
                throws_with<ProgramError>("written"));
}

}  // namespace
}  // namespace cubesim
