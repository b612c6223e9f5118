// Instructions and programs as text.
#include "model/text/program_text.hpp"

#include <fmt/format.h>

#include <set>

#include "base/error.hpp"
#include "model/text/line_parser.hpp"
#include "model/text/listing.hpp"
#include "tests/support/programs.hpp"

namespace cubesim {
namespace {

/// Every instruction and every optional part. No two fields of a line are equal, so none can stand for another.
constexpr auto sample_lines = std::to_array<std::string_view>({
    "COPY L1:32 <- x'+64, 96 B",
    "COPY y+1 <- UB:32, 2 x 3 B, pitch 4 <- 64, bypass L2, atomic",
    "COPY y+2 <- UB:32, 4 B, atomic as float16",
    "ND2NZ L1:32 <- y+1, 2 rows x 3 B, pitch 4, height 5, bypass L2",
    "FILL L1:32 <- 0, 64 B",
    "LOAD2D L0A:512 <- L1:32, repeat 2, stride 3, gap 4",
    "LOAD2DT L0B:512 <- L1:32, repeat 2, stride 3, gap 4, pair gap 5",
    "LOAD3D L0A:512 <- L1:1024, 16 x 32 from (48, 64), height 80",
    "LOAD_BT BT:0 <- L1:32, 64 B",
    "LOAD_FB FB:0 <- L1:32, 128 B",
    "MMAD L0C:1024 <- L0A:512, L0B:1536, m2 n3 k4, init bias, unit flag 2",
    "MMAD L0C:0 <- L0A:0, L0B:0, m2 n3 k4, init keep, unit flag 3",
    "FIXPIPE y+4 <- L0C:1024, 2 x 3, pitch 12 B, raw, unit flag 3, atomic",
    "FIXPIPE y+4 <- L0C:1024, 2 x 3, pitch 12 B, float16 by table",
    "BIAS2C L0C:1024 <- UB:32, 2 fractals, gap 3",
    "C2UB UB:48 <- L0C:1024, 32 x 16, int8 by table at UB:4096",
    "C2UB UB:64 <- L0C:1024, 32 x 48, float16 by scalar",
    "CAST UB:32 <- UB:64, float16 to int8, 2 x 3 lanes, round away, pitch 96 <- 128",
    "MAX UB:32 <- UB:64, UB:96, 2 x 3 lanes, float16, pitch 0 <- 256, 512, block pitch 64 <- 0, 96",
    "MULS UB:32 <- UB:64, 0.007874016, 1 x 3 lanes",
    "DUP UB:32 <- r31, 2 x 3 lanes, int16, pitch 64",
    "REDUCE_MIN UB:0 <- UB:64, 1 x 3 lanes",
    "REDUCE_MAX UB:4 <- UB:64, 2 x 3 lanes, pitch 8 <- 256",
    "GATHER UB:1 <- UB:200, 3 x 4 B, strides 5 and 6, pitch 7",
    "GATHER_AT UB:32 <- UB:64, offsets UB:96, 5 lanes, float16, within 6 B from UB:70",
    "CAST UB:32 <- UB:64, int32 to float16, 300 x 64 lanes, 19190 in all, times 0.5, pitch 128 <- 256",
    "REDUCE_MAX UB:8 <- UB:64, 1 x 65 lanes, mask 0x1 0xf000000000000005, float16, as index and value",
    "DUP UB:32 <- 0xffffffff01000001, 1 x 3 lanes, int32",
    "SMOV scale <- 0x40003f800000",
    "STORE y+3 <- 0x7, uint8",
    "FLUSH y+64",
    "FLUSH all",
    "BAR V, inserted",
    "LOAD scale <- y+8, uint64",
    "STORE UB:2 <- token, bfloat16",
    "SDIV r3 <- -inf, r4",
    "SCALAR 12 instructions, start-up",
    "SET MTE1>M 1 (L0 ready, or so)",
    "WAIT M>MTE1 2",
    "BAR all",
    "BAR MTE3",
    "XSET FIX 3 (chip ready)",
    "XSET V 3 (chip)",
    "XWAIT 4 (cleared; chip)",
});

Instruction instruction_from(std::string_view text, std::span<const Region> regions) {
    LineParser line(text, 7, regions);
    std::vector<Instruction> parsed;
    parse_instruction(line.name(), line, parsed);
    return parsed.at(0);
}

TEST(InstructionText, EveryInstructionReadsBackAsItWasWritten) {
    const std::vector<Region> regions{{"x'"}, {"y"}};
    std::set<std::size_t> kinds;
    for (const std::string_view text : sample_lines) {
        const Instruction instruction = instruction_from(text, regions);
        EXPECT_EQ(describe(instruction, regions), text);
        EXPECT_EQ(instruction.line, 7);
        kinds.insert(instruction.index());
    }
    EXPECT_EQ(kinds.size(), std::variant_size_v<Operation>);
}

TEST(InstructionText, BlanksCaseAndDefaultsAreTheWritersChoice) {
    EXPECT_EQ(describe(instruction_from("muls\tub:0x40<-ub : 0,1e2 ,2x16 LANES, FP16", {}), {}),
              "MULS UB:64 <- UB:0, 100, 2 x 16 lanes, float16, pitch 32 <- 32");
}

const std::string opening =
    "cubesim program 1\ntensor y: output, int8 (4, 8)\nlaunch L (2 x vector)\ncore1.veccore0:\n";

TEST(ProgramText, LinesAreCountedWhateverEndsThem) {
    for (const std::string end : {"\n", "\r\n", "\r"}) {
        const ParsedProgram parsed = parse_program(
            fmt::format("\xEF\xBB\xBF# \xE6\xB3\xA8{0}{0}cubesim program 1{0}SOC 310p3{0}launch L (1 x unified){0}"
                        "  core0:  # the only one{0}\tSYNC V>MTE3 1{0}BAR all",
                        end));
        const test::Code code = test::code_of(parsed.program.launches.at(0).stream(0, 0));
        ASSERT_EQ(code.size(), 3U);
        EXPECT_EQ(parsed.soc, "Ascend310P3");
        EXPECT_EQ((std::array{code[0].line, code[1].line, code[2].line}), (std::array<Count, 3>{7, 7, 8}));
    }
}

TEST(ProgramText, EveryFaultNamesItsLine) {
    const std::vector<std::pair<std::string, const char*>> cases{
        {"", "line 1: the program ends without a launch"},
        {"\nCOPY", "line 2: this is no program"},
        {"cubesim program 2", "line 1: the program has format 2"},
        {"\xFF\xFE c", "line 1: the text is UTF-16"},
        {"cubesim program 1\nsoc chips/mine.toml", "line 2: "},
        {"cubesim program 1\nBAR all", "line 2: 'BAR' is no declaration"},
        {opening + "MULL UB:0", "line 5: unknown instruction 'MULL'"},
        {opening + "COPY z+0 <- UB:0, 32 B", "line 5: expected a buffer or a declared tensor where it says 'z+0"},
        {opening + "COPY y+0 <- UB:0, 32", "line 5: expected 'x' or 'B' at the end of the line"},
        {opening + "COPY y+0 <- UB:0, 32 B, atom", "line 5: expected ', bypass L2' or ', atomic' or "},
        {opening + "COPY y+0 <- UB:99999999999999999999, 32 B", "line 5: expected a whole number"},
        {opening + "DUP UB:0 <- r32, 1 x 8 lanes", "a register from r0 to r31"},
        {opening + "BAR\xC2\xA0V", "line 5: byte 0xC2"},
        {opening + "BAR" + std::string(longest_program_line, ' ') + "V", "line 5: a line has at most"},
        {opening + "core1.veccore0:", "line 5: core1.veccore0 appears twice"},
        {opening + "core2.veccore0:", "core0.veccore0 to core1.veccore0"},
        {opening + "tensor y: weight, int8 (1)", "line 5: y is already declared (line 2)"},
        {opening + "tensor ub: weight, int8 (1)", "line 5: ub is a buffer"},
        {opening + "tensor z: weight, int8 (3, 0)", "line 5: z is empty"},
        {opening + "tensor z: weight, int8 (4294967296, 4294967296, 4294967296)", "line 5: z is larger"},
        {opening + "launch M (5000 x cube)", "line 5: a program has at most 4096 groups"},
    };
    for (const auto& [text, fault] : cases)
        EXPECT_THAT([&input = text] { parse_program(input); }, test::throws_with<ProgramError>(fault)) << text;
}

}  // namespace
}  // namespace cubesim
