// The flags and barriers that the vendor's compiler adds.
#include "model/check/auto_sync.hpp"

#include <fmt/format.h>

#include <random>

#include "base/error.hpp"
#include "model/check/hazard_check.hpp"
#include "model/text/line_parser.hpp"
#include "model/text/listing.hpp"
#include "tests/support/programs.hpp"

namespace cubesim {
namespace {

using test::Code;

const std::vector<Region> regions{{"x"}, {"a"}, {"w"}};

Code synchronised(const std::vector<std::string>& lines) {
    Code source;
    for (const std::string& text : lines) {
        LineParser line(text, 1, regions);
        parse_instruction(line.name(), line, source);
    }
    AutoSync sync;
    Code code;
    for (const Instruction& instruction : source) {
        for (const Instruction& added : sync.before(instruction)) code.push_back(added);
        code.push_back(instruction);
    }
    return code;
}

std::string inserted_into(const std::vector<std::string>& lines) {
    std::string text;
    for (const Instruction& instruction : synchronised(lines)) {
        if (instruction.inserted && !std::holds_alternative<WaitFlag>(instruction))
            text += describe(instruction, regions);
    }
    return text;
}

bool passes(const Code& code) {
    static const Soc soc = load_soc("910B3");
    try {
        check_program(soc, test::program_of({{CoreKind::vector, code}}));
        return true;
    } catch (const ProgramError&) {
        return false;
    }
}

TEST(AutoSync, ItOrdersOnlyWhatTheCompilerDoesAndNothingOrdersYet) {
    const std::string fill = "DUP UB:0 <- 1, 1 x 64 lanes";
    const std::string use = "ABS UB:256 <- UB:0, 1 x 64 lanes";
    const std::string get = "LOAD r3 <- UB:0, float32";
    const std::string load = "COPY UB:0 <- w+0, 32 B";
    EXPECT_EQ(inserted_into({fill, use}), "BAR V, inserted");
    EXPECT_EQ(inserted_into({fill, get, use}), "SET V>S 7, inserted");
    EXPECT_EQ(inserted_into({load, get, get}), "SET MTE2>S 7, inserted");
    EXPECT_EQ(inserted_into({"STORE UB:0 <- 1, float32", "COPY w+0 <- UB:0, 32 B"}), "SET S>MTE3 7, inserted");
    EXPECT_EQ(inserted_into({"SET V>S 7", fill, get}), "SET V>S 6, inserted");
    EXPECT_EQ(inserted_into({use, fill}), "");
    EXPECT_EQ(inserted_into({fill, "SYNC V>MTE2 0", "SYNC MTE2>S 0", get}), "");
    EXPECT_EQ(inserted_into({load, use, "COPY w+0 <- UB:256, 32 B", load}), "");
}

TEST(AutoSync, RandomVectorAndScalarCodePassesAndNeedsEachBarrier) {
    std::mt19937 random(1);
    for (int round = 0; round < 100; ++round) {
        std::vector<std::string> lines;
        while (lines.size() < 12) {
            const Bytes a = random() % 3 * 256;
            const Bytes b = random() % 3 * 256;
            lines.push_back(std::array<std::string, 6>{
                fmt::format("ABS UB:{} <- UB:{}, 1 x 64 lanes", a, b), fmt::format("DUP UB:{} <- 1, 1 x 8 lanes", a),
                fmt::format("LOAD r3 <- UB:{}, int8", a), fmt::format("STORE UB:{} <- 1, int8", a), "BAR V",
                "SYNC V>S 7"}[random() % 6]);
        }
        const Code code = synchronised(lines);
        ASSERT_TRUE(passes(code)) << fmt::format("{}", fmt::join(lines, "\n"));
        for (std::size_t index = 0; index < code.size(); ++index) {
            if (!code[index].inserted || !std::holds_alternative<Barrier>(code[index])) continue;
            Code without(code.begin(), code.begin() + index);
            without.push_back(
                *std::find_if(code.begin() + index, code.end(), [](auto& each) { return !each.inserted; }));
            EXPECT_FALSE(passes(without));
        }
    }
}

}  // namespace
}  // namespace cubesim
