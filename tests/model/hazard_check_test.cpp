// The rules of order, on programs as a user would write them.
#include "model/check/hazard_check.hpp"

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "model/run/executor.hpp"
#include "model/text/program_text.hpp"
#include "tests/support/programs.hpp"

namespace cubesim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Nothing if the program passes. `code` starts on line 6, and semicolons separate its lines.
std::optional<ProgramError> fault_in(std::string_view group, std::string code, const char* output = "workspace") {
    std::ranges::replace(code, ';', '\n');
    const ParsedProgram parsed =
        parse_program(fmt::format("cubesim program 1\ntensor x: weight, int8 (65536)\ntensor w: workspace, int8 "
                                  "(65536)\ntensor y: {}, int8 (64)\n"
                                  "launch L ({})\n{}",
                                  output, group, code));
    try {
        check_program(load_soc(group.ends_with("unified") ? "310P3" : "910B3"), parsed.program);
        return std::nullopt;
    } catch (const ProgramError& error) {
        return error;
    }
}

std::string verdict(std::string_view group, const std::string& code, const char* output = "workspace") {
    const std::optional<ProgramError> fault = fault_in(group, code, output);
    return fault ? fault->what() : "passes";
}

std::string on_vector_core(const std::string& code) { return verdict("1 x vector", "core0.veccore0:;" + code); }
std::string on_cube_core(const std::string& code) { return verdict("1 x cube", "core0.cubecore0:;" + code); }

const std::string produce = "DUP UB:0 <- 1, 1 x 64 lanes;";
const std::string consume = "ABS UB:256 <- UB:0, 1 x 64 lanes;";

TEST(OnePipe, AResultNeedsABarrierOrAChainOfFlags) {
    const std::optional<ProgramError> fault = fault_in("1 x vector", "core0.veccore0:;" + produce + ";" + consume);
    ASSERT_TRUE(fault);
    EXPECT_THAT(fault->what(), HasSubstr("line 9: core0.veccore0: race on UB:0: no barrier orders ABS"));
    EXPECT_THAT(fault->lines, ElementsAre(9, 7));

    for (const char* enough : {"BAR V;", "BAR all;", "SYNC V>S 0;", "SYNC V>MTE2 0;SYNC MTE2>V 0;"})
        EXPECT_EQ(on_vector_core(fmt::format("{}{}{}", produce, enough, consume)), "passes") << enough;
    for (const char* weaker : {"BAR MTE2;", "SYNC V>MTE2 0;", "SYNC MTE2>V 0;", "SYNC S>V 0;"})
        EXPECT_THAT(on_vector_core(fmt::format("{}{}{}", produce, weaker, consume)), HasSubstr("no barrier")) << weaker;
}

TEST(OnePipe, ItMayOverwriteWhatItHasReadButNotWhatItIsWriting) {
    EXPECT_EQ(on_vector_core(consume + produce), "passes");
    EXPECT_THAT(on_vector_core(produce + produce), HasSubstr("no barrier"));
    EXPECT_THAT(on_vector_core("COPY w+0 <- UB:0, 32 B;COPY w+31 <- UB:0, 32 B"), HasSubstr("no barrier"));
    EXPECT_EQ(on_vector_core("COPY w+0 <- UB:0, 32 B;COPY w+32 <- UB:0, 32 B"), "passes");
}

TEST(OnePipe, WhatTheVendorsKernelsLeaveOutIsNotNeeded) {
    const auto twice = [](int n) {
        return fmt::format(
            "MMAD L0C:0 <- L0A:0, L0B:0, m16 n{0} k32, init zero;MMAD L0C:0 <- L0A:0, L0B:0, m16 n{0} k32, init keep",
            n);
    };
    EXPECT_EQ(on_cube_core(twice(160)), "passes");
    EXPECT_THAT(on_cube_core(twice(144)), HasSubstr("no barrier"));
    const std::string load = "LOAD2DT L0B:0 <- L1:0, repeat 1, stride 1, gap 1;";
    EXPECT_EQ(on_cube_core(load + load), "passes");
    const std::string move = produce + "COPY UB:256 <- UB:0, 32 B";
    EXPECT_EQ(verdict("1 x unified", "core0:;" + move), "passes");
    EXPECT_THAT(on_vector_core(move), HasSubstr("no barrier"));
}

TEST(Footprints, BlocksThatInterleaveDoNotRace) {
    const auto both = [](int second) {
        return on_vector_core(fmt::format(
            "DUP UB:0 <- 1, 3 x 64 lanes, pitch 512, block pitch 64;DUP UB:{} <- 1, 1 x 160 lanes, block pitch 64",
            second));
    };
    EXPECT_EQ(both(32), "passes");
    EXPECT_THAT(both(1472), HasSubstr("race"));
    EXPECT_EQ(both(1536), "passes");
}

TEST(UnitFlag, ItOrdersOnlyTheUnitsThatItPasses) {
    const auto with = [](const char* last) {
        return on_cube_core(
            fmt::format("MMAD L0C:0 <- L0A:0, L0B:0, m16 n16 k32, init zero, unit flag 3;"
                        "MMAD L0C:1024 <- L0A:512, L0B:0, m16 n16 k32, init zero, unit flag 3;"
                        "FIXPIPE w+0 <- L0C:0, 16 x 16, pitch 64 B, raw, unit flag 3;"
                        "FIXPIPE w+1024 <- L0C:1024, 16 x 16, pitch 64 B, raw{}",
                        last));
    };
    EXPECT_EQ(with(", unit flag 3"), "passes");
    EXPECT_THAT(with(""), HasSubstr("race on L0C:1024"));
}

/// Each vector core of two mixed groups stores a block, does `between`, and loads the next core's block.
std::string exchange(const std::string& between, const std::string& on_cubes = "") {
    std::string code;
    for (int core = 0; core < 4; ++core) {
        if (core % 2 == 0) code += fmt::format("core{}.cubecore0:;{};", core / 2, on_cubes);
        code += fmt::format("core{}.veccore{}:;COPY w+{} <- UB:0, 32 B;{};COPY UB:32 <- w+{}, 32 B;", core / 2,
                            core % 2, 32 * core, between, 32 * ((core + 1) % 4));
    }
    return verdict("2 x cube + 2 vector", code);
}

TEST(ChipBarrier, ItGathersTheCoresOfOneKind) {
    EXPECT_EQ(exchange("XSET MTE3 1 (chip);XWAIT 1 (chip)"), "passes");
    EXPECT_EQ(exchange("XSET MTE3 1 (chip);XWAIT 1 (chip)", "XSET FIX 1 (chip);XWAIT 1 (chip)"), "passes");
    EXPECT_EQ(exchange("XSET MTE3 1;XWAIT 2", "XWAIT 1;XSET MTE3 0 (chip);XWAIT 0 (chip);XSET MTE3 2"), "passes");
    EXPECT_THAT(exchange("XSET MTE3 1;XWAIT 2", "XWAIT 1;XSET MTE3 2"), HasSubstr("race on w"));
    EXPECT_THAT(exchange("XSET V 1 (chip);XWAIT 1 (chip)"), HasSubstr("race on w"));
    EXPECT_THAT(exchange("XSET MTE3 1 (chip);XWAIT 2 (chip)"), HasSubstr("deadlock"));
    EXPECT_THAT(exchange("XWAIT 1 (chip)", "XSET FIX 1 (chip)"),
                HasSubstr("core1.veccore1 waits at XWAIT 1 (chip) (line"));
}

TEST(UnwrittenBytes, TheLineThatFirstReadsThemIsNamed) {
    const auto with = [](const char* first, const char* scalar) {
        return verdict("1 x vector",
                       fmt::format("core0.veccore0:;{};SYNC MTE2>V 0;MULS UB:64 <- UB:0, {}, 1 x 16 lanes;BAR V;"
                                   "ABS UB:128 <- UB:64, 1 x 16 lanes;SYNC V>MTE3 0;COPY y+0 <- UB:128, 64 B",
                                   first, scalar),
                       "output");
    };
    EXPECT_EQ(with("COPY UB:0 <- x+0, 64 B", "2"), "passes");
    EXPECT_THAT(with("COPY UB:0 <- x+0, 63 B", "2"), HasSubstr("line 9: y+60 depends on bytes that this line reads"));
    EXPECT_THAT(with("COPY UB:0 <- w+0, 64 B", "2"), HasSubstr("line 7: y+0 depends"));
    EXPECT_THAT(with("COPY UB:0 <- x+0, 64 B", "r5"), HasSubstr("line 9: y+0 depends"));
    EXPECT_THAT(verdict("1 x vector", "", "output"), HasSubstr("line 4: y+0 is never written"));
}

TEST(Legality, ResultsMayNotLandOnLanesThatAreStillToBeRead) {
    for (const char* legal :
         {"ADD UB:0 <- UB:0, UB:512, 1 x 128 lanes", "MAX UB:0 <- UB:256, UB:0, 9 x 64 lanes, pitch 0 <- 256, 0",
          "CAST UB:0 <- UB:0, float32 to int16, 4 x 64 lanes", "REDUCE_MAX UB:0 <- UB:0, 4 x 64 lanes"})
        EXPECT_EQ(on_vector_core(legal), "passes") << legal;
    for (const char* illegal :
         {"ADD UB:32 <- UB:0, UB:1024, 1 x 128 lanes", "CAST UB:0 <- UB:0, float16 to float32, 1 x 64 lanes",
          "ADD UB:0 <- UB:1024, UB:0, 2 x 64 lanes, pitch 256 <- 256, 0", "BRCB UB:0 <- UB:0, 1 x 64 lanes",
          "COPY UB:32 <- UB:0, 64 B", "GATHER UB:0 <- UB:3, 1 x 4 B, strides 0 and 1, pitch 0"})
        EXPECT_THAT(on_vector_core(illegal), HasSubstr("overlaps")) << illegal;
    EXPECT_THAT(on_vector_core("ABS UB:0 <- UB:256, 2 x 64 lanes, pitch 0 <- 256"), HasSubstr("must advance"));
    EXPECT_THAT(on_vector_core("COPY w+0 <- UB:0, 2 x 32 B, pitch 31 <- 32"), HasSubstr("pitch must be from 32"));
}

TEST(Interrupt, AnEndlessExecutionOrCheckCanBeStopped) {
    struct Stopped {};
    Program program = test::program_of({{CoreKind::vector, {}}}, 4);
    program.launches[0].stream = [](Count /*group*/, std::size_t /*member*/) -> Stream {
        for (test::Code batch;;) {
            batch.emplace_back(Barrier{});
            co_yield batch;
        }
    };
    const Soc soc = load_soc("910B3");
    const InterruptPoller poller([] { throw Stopped(); });
    EXPECT_THROW(check_program(soc, program), Stopped);
    EXPECT_THROW(execute_program(soc, program, {}, {.threads = 2}), Stopped);
}

}  // namespace
}  // namespace cubesim
