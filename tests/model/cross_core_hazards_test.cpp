// The rules of order between cores: counters, barriers, atomics and the scalar cache.
#include "tests/model/hazard_verdicts.hpp"

namespace cubesim {
namespace {

using test::on_vector_core;
using test::verdict;
using testing::HasSubstr;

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

}  // namespace
}  // namespace cubesim
