// What the unit flag orders between the cube and the fixpipe, and what it does not.
#include "tests/model/hazard_verdicts.hpp"

namespace cubesim {
namespace {

using test::on_cube_core;
using test::verdict;
using testing::HasSubstr;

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

}  // namespace
}  // namespace cubesim
