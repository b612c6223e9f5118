// The rules of order within one core, and bytes that nothing has written.
#include "base/interrupt.hpp"
#include "model/run/executor.hpp"
#include "tests/model/hazard_verdicts.hpp"

namespace cubesim {
namespace {

using test::fault_in;
using test::on_cube_core;
using test::on_vector_core;
using test::parsed;
using test::verdict;
using testing::ElementsAre;
using testing::HasSubstr;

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

std::vector<std::string> assumed_in(std::string_view group, const std::string& code,
                                    std::vector<PoisonRun>* poison = nullptr) {
    return check_program(load_soc("910B3"), parsed(group, code, "allocation").program, poison);
}

TEST(LeftSet, CountersAndUnitFlagsPassAsAssumptionsButNotFlagsBetweenPipes) {
    EXPECT_THAT(
        assumed_in("1 x cube", "core0.cubecore0:;MMAD L0C:0 <- L0A:0, L0B:0, m16 n16 k32, init zero, unit flag 3;"),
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
