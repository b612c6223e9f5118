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

/// `code` starts on line 6, and semicolons separate its lines.
ParsedProgram parsed(std::string_view group, std::string code, const char* output) {
    std::ranges::replace(code, ';', '\n');
    return parse_program(
        fmt::format("cubesim program 1\ntensor x: weight, int8 (65536)\ntensor w: workspace, int8 "
                    "(65536)\ntensor y: {}, int8 (64)\n"
                    "launch L ({})\n{}",
                    output, group, code));
}

/// Nothing if the program passes.
std::optional<ProgramError> fault_in(std::string_view group, const std::string& code,
                                     const char* output = "workspace") {
    const Program program = parsed(group, code, output).program;
    try {
        check_program(load_soc(group.ends_with("unified") ? "310P3" : "910B3"), program);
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

TEST(Masks, LanesThatAreLeftOutNeitherRaceNorPassPoisonOn) {
    const std::string even = "DUP UB:0 <- 1, 1 x 15 lanes, mask 0x0 0x5555;";
    const std::string odd = "DUP UB:0 <- 2, 1 x 16 lanes, mask 0x0 0xaaaa;";
    EXPECT_EQ(on_vector_core(even + odd), "passes");
    EXPECT_THAT(on_vector_core(even + even), HasSubstr("no barrier"));

    const auto stored = [](const std::string& code) {
        return verdict("1 x vector",
                       "core0.veccore0:;DUP UB:256 <- 0, 1 x 16 lanes;" + code + ";BAR all;COPY y+0 <- UB:256, 64 B",
                       "output");
    };
    const std::string sum = even + "BAR V;BLOCK_SUM UB:256 <- UB:0, 1 x 15 lanes";
    EXPECT_EQ(stored(sum + ", mask 0x0 0x4555"), "passes");
    EXPECT_THAT(stored(sum + ", mask 0x0 0x4755"), HasSubstr("y+4 depends"));
    const std::string total = "DUP UB:1024 <- 1, 1 x 70 lanes;BAR V;REDUCE_SUM UB:260 <- UB:1024, 2 x 64 lanes, ";
    EXPECT_EQ(stored(total + "70 in all, as total"), "passes");
    EXPECT_THAT(stored(total + "71 in all, as total"), HasSubstr("y+4 depends"));
    const std::string gather =
        even + "BAR V;GATHER_AT UB:256 <- UB:0, offsets UB:0, 1 lanes, float32, within 4 B from UB:";
    EXPECT_EQ(stored(gather + "8"), "passes");
    EXPECT_THAT(stored(gather + "4"), HasSubstr("y+0 depends"));
}

TEST(ScalarStores, GoThroughACacheLineThatIsWrittenBackWhole) {
    const auto on_two = [](const std::string& first, const std::string& second) {
        return verdict("2 x vector", "core0.veccore0:;" + first + ";core1.veccore0:;" + second);
    };
    const std::string store = "STORE w+0 <- 1, int8;";
    const std::string meet = "XSET MTE3 0 (chip);XWAIT 0 (chip);";
    EXPECT_EQ(on_two(store + "LOAD r3 <- w+0, int8", "STORE w+64 <- 1, int8"), "passes");
    EXPECT_EQ(on_two(store, "COPY UB:0 <- w+32, 32 B"), "passes");
    EXPECT_THAT(on_two(store, "STORE w+63 <- 1, int8"), HasSubstr("cache line of 64 bytes"));
    const std::string flushed_elsewhere = store + "FLUSH w+64;" + meet;
    const std::string flushed = store + "FLUSH w+8;" + meet;
    for (const std::string other : {"STORE w+63 <- 1, int8", "COPY w+32 <- UB:0, 32 B", "COPY UB:0 <- w+0, 32 B"}) {
        EXPECT_THAT(on_two(store + meet, meet + other), HasSubstr("cache line of 64 bytes")) << other;
        EXPECT_THAT(on_two(meet + other, store + meet), HasSubstr("cache line of 64 bytes")) << other;
        EXPECT_THAT(on_two(flushed_elsewhere, meet + other), HasSubstr("cache line")) << other;
        EXPECT_EQ(on_two(flushed, meet + other), "passes") << other;
    }
    EXPECT_THAT(on_vector_core(store + "BAR all;COPY UB:0 <- w+0, 32 B;BAR all"), HasSubstr("cache line"));
    EXPECT_EQ(on_vector_core("LOAD r3 <- w+0, int8;COPY w+0 <- UB:0, 32 B;BAR all;FLUSH all;LOAD r3 <- w+0, int8"),
              "passes");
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

std::string mmad_with(int unit_flag, int n = 16, int at = 0) {
    return fmt::format("MMAD L0C:{} <- L0A:0, L0B:0, m16 n{} k32, init zero, unit flag {};", at, n, unit_flag);
}
std::string fixpipe_to(int offset, int n = 16, int at = 0) {
    return fmt::format("FIXPIPE w+{} <- L0C:{}, 16 x {}, pitch {} B, raw, unit flag 3;", offset, at, n, 4 * n);
}

TEST(UnitFlag, ItDoesNotSayThatAStoreHasLanded) {
    const std::string block = mmad_with(3) + fixpipe_to(0);
    const std::string load = "COPY L1:0 <- w+0, 32 B";
    EXPECT_THAT(on_cube_core(block + mmad_with(2) + "SYNC M>MTE2 0;" + load), HasSubstr("race on w+0"));
    EXPECT_EQ(on_cube_core(block + mmad_with(2) + "SYNC FIX>MTE2 0;" + load), "passes");
    EXPECT_THAT(on_cube_core(block + block), HasSubstr("race on w+0: no barrier"));
    EXPECT_EQ(on_cube_core(block + "BAR FIX;" + block), "passes");

    // Only a barrier puts one store before the next FIXPIPE's reads.
    const std::string next = mmad_with(3) + fixpipe_to(1024) + mmad_with(2) + "SYNC M>MTE2 0;" + load;
    EXPECT_THAT(on_cube_core(block + next), HasSubstr("race on w+0"));
    EXPECT_EQ(on_cube_core(block + "BAR FIX;" + next), "passes");

    const auto told_by = [&](const char* pipe) {
        return verdict("1 x cube + 1 vector", fmt::format("core0.cubecore0:;{}{}XSET {} 0;core0.veccore0:;XWAIT 0;"
                                                          "COPY UB:0 <- w+0, 32 B",
                                                          block, mmad_with(2), pipe));
    };
    EXPECT_THAT(told_by("M"), HasSubstr("race on w+0"));
    EXPECT_EQ(told_by("FIX"), "passes");
}

TEST(UnitFlag, SomeUnitsDoNotStandForTheWholeInstruction) {
    const std::string reload = "SYNC FIX>MTE1 0;LOAD2D L0B:512 <- L1:0, repeat 1, stride 1, gap 0;";
    const std::string second_half = fixpipe_to(1024, 16, 1024);
    EXPECT_THAT(on_cube_core(mmad_with(3, 32) + fixpipe_to(0) + reload + second_half), HasSubstr("race on L0B:512"));
    EXPECT_EQ(on_cube_core(mmad_with(3, 32) + fixpipe_to(0) + second_half + reload), "passes");

    const std::string wide = mmad_with(3, 32) + fixpipe_to(0, 32);
    const std::string unflagged = "MMAD L0C:1024 <- L0A:0, L0B:0, m16 n16 k32, init zero";
    EXPECT_THAT(on_cube_core(wide + mmad_with(2) + unflagged), HasSubstr("race on L0C:1024"));
    EXPECT_EQ(on_cube_core(wide + mmad_with(2) + mmad_with(2, 16, 1024)), "passes");
}

TEST(UnitFlag, AFixpipeThatHoldsLeavesItsUnitsFull) {
    const std::string hold = "FIXPIPE w+8192 <- L0C:0, 16 x 16, pitch 64 B, raw, unit flag 2;";
    EXPECT_EQ(on_cube_core(mmad_with(3) + hold + fixpipe_to(0) + mmad_with(2)), "passes");
    EXPECT_THAT(on_cube_core(mmad_with(3) + hold + mmad_with(2)), HasSubstr("would wait for ever"));
    EXPECT_THAT(on_cube_core(hold), HasSubstr("would wait for ever"));
}

TEST(UnitFlag, AFixpipeOfSomeRowsTakesOnlyTheirUnits) {
    const std::string tall = "MMAD L0C:0 <- L0A:0, L0B:0, m32 n32 k32, init zero, unit flag 3;";
    const std::string top = "FIXPIPE w+0 <- L0C:0, 16 x 32, height 32, pitch 128 B, raw, unit flag 3;";
    const std::string bottom = "FIXPIPE w+8192 <- L0C:1024, 16 x 32, height 32, pitch 128 B, raw, unit flag 3;";
    EXPECT_EQ(on_cube_core(tall + top + bottom + tall), "passes");
    EXPECT_THAT(on_cube_core(tall + top + tall), HasSubstr("would wait for ever"));
}

std::vector<std::string> assumed_in(std::string_view group, const std::string& code,
                                    std::vector<PoisonRun>* poison = nullptr) {
    return check_program(load_soc("910B3"), parsed(group, code, "allocation").program, poison);
}

TEST(LeftSet, CountersAndUnitFlagsPassAsAssumptionsButNotFlagsBetweenPipes) {
    EXPECT_THAT(assumed_in("1 x cube", "core0.cubecore0:;" + mmad_with(3)),
                ElementsAre(HasSubstr("line 7: the unit flags that this MMAD leaves set are cleared")));
    EXPECT_THAT(assumed_in("1 x cube + 1 vector", "core0.cubecore0:;XSET FIX 2;XSET FIX 2;core0.veccore0:;XWAIT 2"),
                ElementsAre(HasSubstr("line 8: counter 2, which is left set")));
    EXPECT_THAT(assumed_in("2 x vector", "core1.veccore0:;XSET V 2 (chip)"), ElementsAre(HasSubstr("left set")));
    EXPECT_THAT(on_vector_core("SET V>MTE2 0"), HasSubstr("never awaited"));
}

TEST(Allocation, ItMayBeReadAndPartlyWrittenAndItsPoisonIsReported) {
    const auto update = [](const char* filler) {
        return fmt::format(
            "core0.veccore0:;COPY UB:0 <- y+0, 8 B, padded 4 and 0 with {};SYNC MTE2>MTE3 0;"
            "COPY y+32 <- UB:0, 16 B",
            filler);
    };
    const auto after = [&](const char* filler, std::vector<PoisonRun> poison) {
        EXPECT_THAT(assumed_in("1 x vector", update(filler), &poison), ElementsAre());
        std::string text;
        for (const PoisonRun& run : poison) text += fmt::format("{}-{} ", run.first, run.end);
        return text;
    };
    EXPECT_EQ(after("7", {}), "");
    EXPECT_EQ(after("junk", {}), "32-36 44-48 ");
    EXPECT_EQ(after("7", {{2, 6, 34}}), "6-32 42-44 ");
    EXPECT_THAT(assumed_in("1 x vector", update("junk")), ElementsAre(HasSubstr("line 7: nothing uses y+32")));
    EXPECT_THAT(verdict("2 x vector", update("7") + ";core1.veccore0:;COPY UB:0 <- y+40, 1 B", "allocation"),
                HasSubstr("race on y"));
}

TEST(Rounds, GroupsOfDifferentRoundsAreNotOrdered) {
    const std::string store = "COPY w+0 <- UB:0, 32 B;";
    EXPECT_EQ(verdict("100 x vector", "core99.veccore0:;" + store), "passes");
    EXPECT_THAT(verdict("100 x vector", "core0.veccore0:;" + store + "core40.veccore0:;" + store),
                HasSubstr("race on w"));
}

std::string times(int count, std::string_view code) {
    std::string all;
    while (count-- > 0) all += code;
    return all;
}
std::string on_pair(const std::string& cube, const std::string& vector, int groups = 1) {
    std::string code;
    for (int group = 0; group < groups; ++group)
        code += fmt::format("core{0}.cubecore0:;{1};core{0}.veccore0:;{2};", group, cube, vector);
    return verdict(fmt::format("{} x cube + 1 vector", groups), code);
}

TEST(Counters, TheyStayWithin15WhicheverCoreIsSlow) {
    const auto twice = [](int sets, bool answers_late) {
        const std::string burst = times(sets, "XSET MTE3 2;");
        const std::string waits = times(sets, "XWAIT 2;");
        const std::string answer = "XSET FIX 4;";
        return on_pair("XWAIT 3;" + (answers_late ? waits + answer : answer + waits) + waits,
                       burst + "XSET MTE3 3;XWAIT 4;" + burst);
    };
    EXPECT_EQ(twice(7, false), "passes");
    EXPECT_THAT(twice(8, false), HasSubstr("core0.veccore0: XSET MTE3 2 can overflow"));
    EXPECT_EQ(twice(15, true), "passes");

    const auto barriers = [](int ahead) { return times(ahead, "XSET V 1 (chip);") + times(ahead, "XWAIT 1 (chip);"); };
    EXPECT_EQ(on_pair("", times(3, barriers(15)), 2), "passes");
    EXPECT_THAT(on_pair("", barriers(16), 2), HasSubstr("can overflow"));

    const auto both_scopes = [&](int sets) {
        return on_pair(times(sets, "XSET FIX 1;"), barriers(8) + times(sets, "XWAIT 1;"));
    };
    EXPECT_EQ(both_scopes(7), "passes");
    EXPECT_THAT(both_scopes(8), HasSubstr("can overflow"));
}

const std::string store_sums = "FIXPIPE w+0 <- L0C:0, 16 x 16, pitch 64 B, raw;";
const std::string load_sums = "COPY UB:0 <- w+0, 32 B;";

TEST(Counters, AnyXsetOfItsIdCanReleaseAnXwait) {
    const std::string cube = store_sums + "XSET FIX 6;";
    EXPECT_THAT(on_pair(cube, "XSET V 6 (chip);XWAIT 6;" + load_sums + "XWAIT 6 (chip)"), HasSubstr("race on w"));
    EXPECT_EQ(on_pair(cube, "XSET V 6 (chip);XWAIT 6;XWAIT 6 (chip);" + load_sums), "passes");
    EXPECT_EQ(on_pair(cube, "XWAIT 6;XSET V 6 (chip);" + load_sums + "XWAIT 6 (chip)"), "passes");

    const std::string between = "XWAIT 6;" + load_sums + "XWAIT 6";
    EXPECT_THAT(on_pair(cube + "XSET MTE2 6", between), HasSubstr("race on w"));
    EXPECT_EQ(on_pair(cube + "XSET MTE2 6", "XWAIT 6;XWAIT 6;" + load_sums), "passes");
    EXPECT_EQ(on_pair(store_sums + "BAR all;XSET FIX 6;XSET MTE2 6", between), "passes");
}

TEST(Counters, SoCanOneThatTheCheckMeetsOnlyLater) {
    const std::string cube = store_sums + "XSET FIX 6;XWAIT 0;XSET MTE2 6";
    EXPECT_THAT(on_pair(cube, "XSET V 0;XWAIT 6;" + load_sums + "XWAIT 6"), HasSubstr("race on w"));
    EXPECT_EQ(on_pair(cube, "XSET V 0;XWAIT 6;XWAIT 6;" + load_sums), "passes");
    EXPECT_EQ(on_pair(cube, "XWAIT 6;XSET V 0;" + load_sums + "XWAIT 6"), "passes");
    EXPECT_EQ(on_pair(times(9, "XWAIT 0;XSET FIX 6;"), times(9, "XSET V 0;XSET V 6 (chip);XWAIT 6;XWAIT 6 (chip);"), 3),
              "passes");
}

TEST(Counters, ThoseThatAreLeftSetCanStillOverflow) {
    EXPECT_EQ(on_pair("", times(15, "XSET V 2;")), "passes");
    EXPECT_THAT(on_pair("", times(16, "XSET V 2;")), HasSubstr("overflow"));
    EXPECT_THAT(on_pair(times(8, "XSET FIX 2;"), times(8, "XSET V 2 (chip);")), HasSubstr("overflow"));
}

TEST(Counters, ABarrierBetweenVectorCoresJoinsOnlyTheTwoOfAGroup) {
    const std::string barrier = "XSET MTE3 1, between vector cores;XWAIT 1, between vector cores;";
    const std::string writer = "core0.veccore0:;COPY w+0 <- UB:0, 32 B;" + barrier;
    const std::string reader = barrier + "COPY UB:0 <- w+0, 32 B;";
    EXPECT_EQ(verdict("2 x cube + 2 vector", writer + "core0.veccore1:;" + reader), "passes");
    EXPECT_THAT(verdict("2 x cube + 2 vector", writer + "core0.veccore1:;" + barrier + "core1.veccore0:;" + barrier +
                                                   "core1.veccore1:;" + reader),
                HasSubstr("race on w"));
    EXPECT_THAT(verdict("1 x cube + 2 vector", writer), HasSubstr("deadlock"));
    EXPECT_THAT(verdict("1 x cube + 1 vector", writer), HasSubstr("is for the two of one group"));
}

TEST(Atomics, OnlyAddsOfTheSameElementsMayComeInAnyOrder) {
    const auto add = [](int offset, const char* size, const char* type) {
        return fmt::format("COPY w+{} <- UB:0, {}, atomic{};", offset, size, type);
    };
    const auto both = [](const std::string& one, const std::string& other) {
        return verdict("2 x vector", "core0.veccore0:;" + one + "core1.veccore0:;" + other);
    };
    const std::string pairs = add(0, "8 B", " as int16");
    for (const std::string& other : {pairs, add(2, "4 B", " as int16"), add(9, "3 B", " as int16")})
        EXPECT_EQ(both(pairs, other), "passes") << other;
    for (const std::string& other :
         {add(1, "4 B", " as int16"), add(0, "3 B", " as int16"), add(0, "2 x 2 B, pitch 3 <- 32", " as int16"),
          add(0, "8 B", " as int32"), add(0, "8 B", " as float16"), add(0, "8 B", "")}) {
        EXPECT_THAT(both(pairs, other), HasSubstr("their elements coincide")) << other;
        EXPECT_THAT(on_vector_core(pairs + other), HasSubstr("no barrier")) << other;
        EXPECT_EQ(on_vector_core(std::string(pairs).append("BAR MTE3;").append(other)), "passes") << other;
    }
    EXPECT_THAT(both(pairs + "BAR MTE3;" + add(0, "8 B", " as int32"), add(0, "8 B", " as int32")), HasSubstr("race"));
    EXPECT_THAT(both(add(0, "8 B", ""), add(3, "8 B", "")), HasSubstr("'atomic as int8'"));
    EXPECT_EQ(both(add(0, "8 B", " as int8"), add(3, "8 B", " as int8")), "passes");
    EXPECT_EQ(on_pair("FIXPIPE w+0 <- L0C:0, 1 x 2, pitch 8 B, raw, atomic", add(4, "8 B", " as int32")), "passes");
}

TEST(ScalarCache, ALineKeepsWhatItHeldAtItsFirstLoad) {
    const auto around_store = [](int first, int second) {
        return on_vector_core(fmt::format(
            "LOAD r3 <- w+{}, float32;COPY w+32 <- UB:0, 64 B;SYNC MTE3>S 0;LOAD r4 <- w+{}, float32", first, second));
    };
    EXPECT_THAT(around_store(32, 32), HasSubstr("an earlier LOAD (line 7) has put that line of 64 bytes"));
    EXPECT_THAT(around_store(0, 60), HasSubstr("cache"));
    EXPECT_EQ(around_store(0, 64), "passes");
    EXPECT_EQ(around_store(0, 28), "passes");
    const std::string load = "LOAD r3 <- w+0, float32;";
    EXPECT_EQ(on_vector_core("COPY w+0 <- UB:0, 64 B;SYNC MTE3>S 0;" + load + load), "passes");
    EXPECT_THAT(
        on_pair("FIXPIPE w+4 <- L0C:0, 1 x 1, pitch 4 B, raw;XSET FIX 0", load + "XWAIT 0;LOAD r3 <- w+4, float32"),
        HasSubstr("cache"));
}

TEST(AssumedOrder, ItCountsOnlyWhereTheVendors310pKernelsNeedIt) {
    const std::string gather = "GATHER UB:0 <- UB:64, 1 x 32 B, strides 32 and 1, pitch 32;";
    const std::string store = "COPY w+0 <- UB:0, 32 B (assumed after V)";
    const auto on_310p = [](const std::string& code) { return verdict("1 x unified", "core0:;" + code); };
    EXPECT_EQ(on_310p(gather + store), "passes");
    const std::string other_gather = "GATHER UB:4096 <- UB:8192, 1 x 32 B, strides 32 and 1, pitch 32;";
    const std::string unrelated_gather = produce + other_gather + store;
    for (const std::string& refused :
         {on_vector_core(gather + store), on_310p(produce + store), on_310p(unrelated_gather),
          on_310p("COPY UB:0 <- x+0, 32 B;COPY w+0 <- UB:0, 32 B (assumed after MTE2)")})
        EXPECT_THAT(refused, testing::AllOf(HasSubstr("race on UB:0"), HasSubstr("(assumed after")));
    EXPECT_EQ(on_vector_core(produce + "SYNC V>MTE3 0;" + store), "passes");
}

TEST(AssumedOrder, ALoadMayOverwriteJustTheLastOneOfItsPipe) {
    const std::string first = "COPY UB:0 <- x+0, 64 B;";
    EXPECT_EQ(on_vector_core(first + "COPY UB:0 <- x+64, 64 B (assumed after MTE2)"), "passes");
    EXPECT_THAT(on_vector_core(first + "COPY UB:0 <- x+64, 64 B"), HasSubstr("race on UB:0"));
    EXPECT_THAT(on_vector_core(first + "COPY UB:32 <- x+64, 64 B (assumed after MTE2)"), HasSubstr("race on UB:32"));
}

TEST(Legality, WhatTheVendorsApiCannotExpressIsRefused) {
    for (const char* code : {"XSET S 0 (chip)", "BAR S"}) EXPECT_THAT(on_cube_core(code), HasSubstr("cannot be S"));
    for (const std::string pair : {"S>M", "S>MTE1", "MTE1>S", "M>MTE3", "MTE3>M", "S>FIX"})
        EXPECT_THAT(on_cube_core("SYNC " + pair + " 0"), HasSubstr("have no flag")) << pair;
    EXPECT_EQ(on_cube_core("SYNC M>S 0;SYNC FIX>S 0;SYNC S>MTE2 0;SYNC MTE3>MTE1 0"), "passes");

    for (const char* code : {"ABS UB:0 <- UB:256, 2 x 8 lanes, pitch {} <- 32", "DUP UB:0 <- 1, 2 x 8 lanes, pitch {}",
                             "ADD UB:0 <- UB:64, UB:256, 2 x 8 lanes, pitch 32 <- 32, {}",
                             "ADD UB:0 <- UB:64, UB:256, 1 x 16 lanes, block pitch 32 <- {}, 32"}) {
        EXPECT_EQ(on_vector_core(fmt::format(fmt::runtime(code), 255 * 32)), "passes") << code;
        EXPECT_THAT(on_vector_core(fmt::format(fmt::runtime(code), 256 * 32)), HasSubstr("from 0 to 8160")) << code;
    }
    EXPECT_EQ(on_vector_core("VCOPY UB:0 <- UB:256, 2 x 8 lanes, pitch 8192 <- 32"), "passes");

    for (const std::string types : {"float32 to int16", "int16 to float32"}) {
        const std::string cast = "CAST UB:0 <- UB:256, " + types + ", 1 x 8 lanes";
        EXPECT_EQ(on_vector_core(cast), "passes");
        EXPECT_THAT(verdict("1 x unified", "core0:;" + cast), HasSubstr("only on A2/A3"));
    }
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
        for (Batch batch;;) {
            batch.instructions.emplace_back(Barrier{});
            co_yield batch;
        }
    };
    const Soc soc = load_soc("910B3");
    const InterruptPoller poller([] { throw Stopped(); });
    EXPECT_THROW(check_program(soc, program), Stopped);
    EXPECT_THROW(execute_program({soc, program}, {}, {.threads = 2}), Stopped);
}

}  // namespace
}  // namespace cubesim
