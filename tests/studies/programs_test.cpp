// Kernels written as text and read back, whole and damaged.
#include <fmt/format.h>

#include <regex>
#include <set>

#include "base/text.hpp"
#include "kernels/quant_matmul/generate.hpp"
#include "model/check/hazard_check.hpp"
#include "model/text/program_text.hpp"
#include "sim/simulator.hpp"
#include "studies/exec/program_plan.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/programs.hpp"

namespace cubesim {
namespace {

/// The bytes of each output, from inputs of random bytes, which as floats include NaNs and subnormals.
std::vector<std::string> outputs_of(const Soc& soc, const Program& program, const ValueOptions& options = {}) {
    std::mt19937 random(1);
    std::vector<std::string> tensors(program.regions.size());
    std::vector<std::byte*> pointers;
    for (const Region& region : program.regions) {
        std::string& bytes = tensors[pointers.size()];
        bytes.resize(region.bytes());
        if (region.is_input()) std::ranges::generate(bytes, [&] { return static_cast<char>(random()); });
        pointers.push_back(reinterpret_cast<std::byte*>(bytes.data()));
    }
    execute_program({soc, program}, pointers, options);
    std::vector<std::string> outputs;
    for (std::size_t index = 0; index < tensors.size(); ++index) {
        if (program.regions[index].role == Role::output) outputs.push_back(tensors[index]);
    }
    return outputs;
}

void expect_same_after_reading_back(const Soc& soc, const Program& program) {
    const std::string text = program_text(soc, program, "");
    const Program read = parse_program(text).program;
    ASSERT_NO_THROW(check_program(soc, read));
    EXPECT_TRUE(program_text(soc, read, "") == text);
    EXPECT_TRUE(outputs_of(soc, read) == outputs_of(soc, program));
    const Timing before = simulate_program(soc, program);
    const Timing after = simulate_program(soc, read);
    EXPECT_EQ(after.duration_us, before.duration_us);
    EXPECT_EQ(after.total_us(), before.total_us());
}

TEST(ProgramFiles, EveryMatmulKernelGivesTheSameBitsAndTime) {
    std::mt19937_64 random(1);
    std::set<Kernel> reached;
    for (int run = 0; run < 200; ++run) {
        const Soc soc = load_soc(run % 3 == 0 ? "310P3" : "910B2");
        const Problem problem = test::random_problem(soc, random, 150);
        const Tiling tiling = test::random_tiling(soc, problem, random);
        SCOPED_TRACE(test::describe(problem, tiling));
        expect_same_after_reading_back(soc, generate_program(soc, problem, tiling));
        reached.insert(tiling.kernel);
    }
    EXPECT_EQ(reached.size(), 14U);
}

TEST(ProgramFiles, EveryQuantizerGivesTheSameBitsAndTime) {
    const std::vector<std::pair<const char*, const char*>> rows_and_lengths{
        {"27", "512"}, {"4", "4096"}, {"3", "96"}, {"2", "16384"}, {"2", "20480"}, {"64", "64"}};
    std::set<std::string> kernels;
    for (const char* soc : {"910B3", "310P3"}) {
        for (const char* op : {"dynamic_quant", "static_quant"}) {
            for (const auto& [m, k] : rows_and_lengths) {
                const SharedPlan plan =
                    make_plan(request_from({{"op", op}, {"soc", soc}, {"m", m}, {"k", k}, {"x_dtype", "float16"}}));
                SCOPED_TRACE(plan->summary().title);
                expect_same_after_reading_back(plan->soc, plan->program());
                kernels.emplace(plan->summary().kernel);
            }
        }
    }
    EXPECT_THAT(kernels, testing::IsSupersetOf({"listed_width", "multi_row", "double_buffered", "single_buffered",
                                                "long_row", "v200_whole", "v200_ragged", "v200_long_row"}));
}

/// Changes a number, or drops, repeats or moves a line, or puts in a word from another line.
void damage(std::vector<std::string>& lines, std::mt19937_64& random) {
    const auto any_line = [&] { return lines.begin() + 1 + random() % (lines.size() - 1); };
    const auto line = any_line();
    const auto pick = [&](const std::string& text, const std::regex& pattern) {
        const std::vector<std::smatch> found(std::sregex_iterator(text.begin(), text.end(), pattern), {});
        return found.empty() ? std::smatch() : found[random() % found.size()];
    };
    static const std::regex number(R"(\b\d{1,14}\b)");
    static const std::regex word(R"([A-Za-z]\w*)");
    const auto kind = random() % 10;
    if (kind == 0) {
        lines.erase(line);
    } else if (kind == 1) {
        lines.insert(line, std::string(*line));
    } else if (kind == 2) {
        std::iter_swap(line, line + 1 == lines.end() ? line : line + 1);
    } else if (const std::smatch old = pick(*line, kind == 3 ? word : number); !old.empty()) {
        const std::int64_t value = kind == 3 ? 0 : std::stoll(old.str());
        const std::array<std::int64_t, 10> others{
            0, 1, value + 1, value + 32, value + 512, std::abs(value - 32), value / 2, value * 2, 1LL << 28, 1LL << 44};
        const std::smatch other_word = pick(*any_line(), word);
        const std::string replacement =
            kind == 3 && !other_word.empty() ? other_word.str() : std::to_string(others[random() % others.size()]);
        line->replace(old.position(), old.length(), replacement);
    }
}

/// Whether it ran. If not, it must have been refused with a line. Timing goes first, so that it meets racy ones too.
bool runs_alike_or_is_refused(const Soc& soc, const std::string& text) {
    Program program;
    try {
        program = parse_program(text).program;
        if (std::ranges::any_of(program.regions, [](const Region& region) { return region.bytes() > 16 * mib; }))
            return false;
        simulate_program(soc, program);
        check_program(soc, program);
    } catch (const ProgramError& error) {
        EXPECT_FALSE(error.lines.empty()) << error.what();
        EXPECT_THAT(error.what(), testing::StartsWith("line "));
        return false;
    }
    const std::vector<std::string> portable = outputs_of(soc, program, {1, OverflowMode::inf_nan, HostIsa::portable});
    for (const HostIsa isa : {HostIsa::avx2, HostIsa::avx512_vnni})
        EXPECT_TRUE(outputs_of(soc, program, {2, OverflowMode::inf_nan, std::min(isa, best_host_isa())}) == portable)
            << text;
    return true;
}

TEST(ProgramFiles, ADamagedOneIsRefusedWithALineOrRunsAlikeOnEveryHost) {
    std::mt19937_64 random(2);
    constexpr int programs = 45;
    constexpr int damages = 30;
    int ran = 0;
    for (int run = 0; run < programs; ++run) {
        const Soc soc = load_soc(run % 3 == 0 ? "310P3" : "910B3");
        const Problem problem = test::random_problem(soc, random, 48);
        const std::string text =
            run % 9 == 1
                ? read_text_file(CUBESIM_FUZZ_CASES "/program/vector.txt", mib)
                : program_text(soc, generate_program(soc, problem, test::random_tiling(soc, problem, random)), "");
        ASSERT_TRUE(runs_alike_or_is_refused(soc, text));
        const std::vector<std::string_view> whole = split(text, '\n');
        for (int turn = 0; turn < damages; ++turn) {
            std::vector<std::string> lines(whole.begin(), whole.end());
            for (int count = 0; count <= turn % 2; ++count) damage(lines, random);
            ran += runs_alike_or_is_refused(soc, fmt::to_string(fmt::join(lines, "\n"))) ? 1 : 0;
        }
    }
    EXPECT_GT(ran, programs * damages / 10);
    EXPECT_LT(ran, programs * damages * 7 / 10);
}

TEST(TimingAlone, GroupsThatFindNoCoreRunInLaterRounds) {
    const Soc soc = load_soc("910B3");
    const auto timing = [&](Count groups) {
        return simulate_program(soc, test::program_of({{CoreKind::vector, {ScalarWork{100'000}}}}, groups));
    };
    const double round_us = 100'000 * soc.scalar_cycles / soc.clock_mhz;
    EXPECT_NEAR(timing(120).duration_us - timing(40).duration_us, 2 * round_us, 1e-6);
    EXPECT_GT(timing(41).duration_us, 2 * round_us);
    EXPECT_EQ(timing(41).counters.block_dim, 41);
}

TEST(TimingAlone, ItRefusesWhatTheOtherReadersRefuse) {
    const Soc soc = load_soc("910B3");
    const std::vector<std::pair<Program, const char*>> cases{
        {test::program_of({{CoreKind::cube, {SetFlag{{Pipe::mte2, Pipe::mte1, 10'000'000}}}}}),
         "id must be from 0 to 7"},
        {test::program_of({{CoreKind::vector, {Mmad{0, 0, 0, 16, 16, 32}}}}), "pipe is not in this kind of core"},
        {test::program_of({{CoreKind::cube, {Load3d{0, 0, 0, 0, 0, 16, 32}}}}), "height must be from 1"},
        {test::program_of({{CoreKind::cube, {}}}, 5000), "has 5000 groups, but a launch has from 1 to 4096"},
        {test::program_of({{CoreKind::vector, {CrossSet{Pipe::mte3, 1, "", Scope::chip}}}}, 41),
         "needs a core for each group"},
        {test::program_of({{CoreKind::vector, {}}, {CoreKind::cube, {}}}), "a group is"},
        {test::program_of({{CoreKind::vector, {CrossSet{Pipe::mte3, 1}}}}),
         "needs a launch with cube and vector cores"},
    };
    for (const auto& [illegal, fault] : cases) {
        const Program& program = illegal;
        EXPECT_THAT([&] { simulate_program(soc, program); }, test::throws_with<ProgramError>(fault));
        EXPECT_THAT([&] { check_program(soc, program); }, test::throws_with<ProgramError>(fault));
        EXPECT_THAT([&] { outputs_of(soc, program); }, test::throws_with<ProgramError>(fault));
    }
}

TEST(TimingAlone, VectorCoresWaitAtTheirOwnBarrierForTheSlowest) {
    const auto duration_us = [](Count before, Count after) {
        const auto code = [](Count first, Count second) {
            return test::Code{ScalarWork{first}, CrossSet{Pipe::mte3, 3, "", Scope::chip},
                              CrossWait{3, "", Scope::chip}, ScalarWork{second}};
        };
        const Program program = test::program_of(
            {{CoreKind::cube, {}}, {CoreKind::vector, code(before, 0)}, {CoreKind::vector, code(0, after)}}, 3);
        return simulate_program(load_soc("910B3"), program).duration_us;
    };
    const double delay_us = duration_us(10'000, 0) - duration_us(0, 0);
    EXPECT_GT(delay_us, 0);
    EXPECT_NEAR(duration_us(10'000, 10'000) - duration_us(0, 0), 2 * delay_us, 1e-6);
}

}  // namespace
}  // namespace cubesim
