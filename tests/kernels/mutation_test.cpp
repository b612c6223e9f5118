// Takes one SET and its WAIT out of a kernel at a time. The hazard check must notice, unless other flags do the same
// job. Barriers are taken out in the same way.
#include <map>
#include <set>

#include "base/error.hpp"
#include "kernels/quant_matmul/generate.hpp"
#include "model/check/hazard_check.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/programs.hpp"

namespace cubesim {
namespace {

using test::Code;

enum class Spare : std::uint8_t { none, some, all };

/// By what they guard: which pairs can be spared in the scenarios below, and the ordering that then covers them.
const std::map<std::string_view, std::pair<Spare, std::string_view>> redundant_flags{
    {"L0 free",
     {Spare::some, "after a wait for the vector core, or for the 310P's store, both of which follow the MMAD"}},
    {"L0C free",
     {Spare::some,
      "'slot free' or 'pass requested' follows the same FIXPIPE; on the 310P 'bias in L0C' or 'rows stored' follows "
      "the C2UB"}},
    {"L1 A ready", {Spare::some, "'L1 B ready' follows on the same two pipes"}},
    {"L1 B ready", {Spare::some, "'L1 bias ready' follows on the same two pipes"}},
    {"L1 A free", {Spare::some, "MTE2 has already waited for a later MTE1 instruction: the release of B, or a drain"}},
    {"L1 B free", {Spare::some, "the same, with the release of A"}},
    {"L1 bias free", {Spare::all, "the releases of A and B come later on MTE1"}},
    {"L1 scales ready", {Spare::all, "MTE1 never reads them: 'scale words ready' orders the fixpipe"}},
    {"L1 scales free", {Spare::all, "the same"}},
    {"scale words free",
     {Spare::some, "the block's own loads have waited for MMADs that the unit flag orders after the last FIXPIPE"}},
    {"bias table ready", {Spare::all, "'L0 ready' follows on the same two pipes"}},
    {"bias table free", {Spare::all, "'L0 free' of a later MMAD"}},
    {"pass requested", {Spare::some, "the first pass has no earlier one whose slots it could overwrite"}},
    {"passes may be requested", {Spare::all, "the mailbox's own bytes are not modelled"}},
    {"message ready", {Spare::all, "the same"}},
    {"UB settled", {Spare::all, "the scalar unit also hears of the token scales through the vector unit"}},
    {"token scales ready", {Spare::some, "on the 310P, 'UB settled' follows the same load"}},
    {"scales ready", {Spare::some, "the same"}},
    {"results free", {Spare::some, "'message free' or 'UB settled' follows the same store"}},
    {"sums ready", {Spare::some, "'scales ready' or 'token scales ready' follows on the same two pipes"}},
    {"bias ready", {Spare::some, "'sums ready' follows on the same two pipes"}},
    {"sums free",
     {Spare::some, "the release of a scale, or 'results free' and the hand-off, follows the same arithmetic"}},
    {"scales free", {Spare::some, "'sums free' follows on the same two pipes"}},
    {"bias free", {Spare::all, "'sums free' or 'scales free' follows on the same two pipes"}},
    {"token scales free", {Spare::all, "'sums free' follows on the same two pipes"}},
    {"token scale in register", {Spare::all, "an instruction takes a register's value when it is issued"}},
    {"scalar scale ready", {Spare::all, "the same"}},
    {"x1 rows free", {Spare::some, "'rows stored' or 'UB free for bias' follows the same reordering"}},
    {"x1 strips free",
     {Spare::some, "'UB free for sums' follows on the same two pipes, or the next load waits for MTE1"}},
    {"UB free for sums", {Spare::all, "'x1 strips free' precedes it on the same two pipes"}},
    {"UB free for scale words", {Spare::some, "when no tile of x1 has passed through UB since 'rows stored'"}},
    {"strips converted", {Spare::all, "MTE3 does nothing before 'rows ready'"}},
    {"UB free for rows", {Spare::all, "MTE3 has done nothing since 'UB free for sums'"}},
    {"rows stored", {Spare::some, "'UB free for scale words' follows on the same two pipes when x1 stays in L1"}},
};

struct FlagUse {
    std::tuple<int, int, Count> flag;  ///< the pipes and the id; -1 for the pipes of a cross-core flag
    std::string_view guards;
    bool sets;
};

std::optional<FlagUse> flag_use(const Instruction& instruction) {
    return std::visit(
        []<class Op>(const Op& op) -> std::optional<FlagUse> {
            constexpr bool sets = std::is_same_v<Op, SetFlag> || std::is_same_v<Op, CrossSet>;
            if constexpr (std::is_base_of_v<Flag, Op>)
                return FlagUse{{static_cast<int>(op.from), static_cast<int>(op.to), op.id}, op.guards, sets};
            if constexpr (requires { op.scope; }) return FlagUse{{-1, -1, op.id}, op.guards, sets};
            return std::nullopt;
        },
        instruction);
}

struct FlagPair {
    std::tuple<int, int, Count> flag;
    Count turn;          ///< which SET of that flag, and so which WAIT
    std::size_t member;  ///< a cross-core pair is taken out of all members
    std::string_view guards;
};

Code without(const Code& code, const FlagPair& pair) {
    Code rest;
    std::array<Count, 2> seen{};
    for (const Instruction& instruction : code) {
        const std::optional<FlagUse> use = flag_use(instruction);
        if (!use || use->flag != pair.flag || seen[use->sets ? 1 : 0]++ != pair.turn) rest.push_back(instruction);
    }
    return rest;
}

/// Leaves out pairs that only prime or drain a queue: there is no work before their SET or after their WAIT.
std::vector<FlagPair> working_pairs(const std::vector<Code>& group) {
    std::vector<FlagPair> pairs;
    for (std::size_t member = 0; member < group.size(); ++member) {
        const Code& code = group[member];
        const auto works_on = [&](int pipe) {
            return [pipe](const Instruction& each) {
                return !flag_use(each) && !std::holds_alternative<Barrier>(each) &&
                       (pipe < 0 || static_cast<int>(pipe_of(each)) == pipe);
            };
        };
        std::map<std::tuple<int, int, Count>, std::vector<bool>> follows_work;
        std::map<std::tuple<int, int, Count>, Count> waits;
        for (auto at = code.begin(); at != code.end(); ++at) {
            const std::optional<FlagUse> use = flag_use(*at);
            if (!use) continue;
            const auto [from, to, id] = use->flag;
            if (use->sets) {
                follows_work[use->flag].push_back(std::any_of(code.begin(), at, works_on(from)));
                continue;
            }
            const Count turn = waits[use->flag]++;
            if ((from < 0 || follows_work[use->flag].at(turn)) && std::any_of(at, code.end(), works_on(to)))
                pairs.push_back({use->flag, turn, member, use->guards});
        }
    }
    return pairs;
}

bool is_caught(const Soc& soc, Program program, const FlagPair& pair) {
    Launch& launch = program.launches[program.main_launch];
    launch.stream = [&pair, original = launch.stream](Count group, std::size_t member) {
        const bool affected = member == pair.member || std::get<0>(pair.flag) < 0;
        return affected ? test::stream_of(without(test::code_of(original(group, member)), pair))
                        : original(group, member);
    };
    try {
        check_program(soc, program);
        return false;
    } catch (const ProgramError& error) {
        EXPECT_THAT(error.what(), testing::AnyOf(testing::HasSubstr("race"), testing::HasSubstr("written")))
            << pair.guards;
        return true;
    }
}

struct Scenario {
    const char* soc;
    Problem problem;
    std::string tile;
};

std::vector<Scenario> scenarios() {
    using enum DType;
    const Problem words{.m = 40, .k = 160, .n = 90, .bias_dtype = int32};
    const Problem split{.m = 40, .k = 128, .n = 160, .x2_scale_dtype = float32, .out_dtype = int32};
    const Problem bf16{
        .m = 32, .k = 160, .n = 120, .x2_scale_dtype = bfloat16, .bias_dtype = bfloat16, .out_dtype = bfloat16};
    const Problem token{.m = 40,
                        .k = 96,
                        .n = 90,
                        .x2_scale_dtype = float32,
                        .per_token = true,
                        .bias_dtype = float32,
                        .out_dtype = bfloat16};
    const Problem one_row{
        .m = 1, .k = 96, .n = 120, .x2_scale_dtype = float32, .per_channel = false, .per_token = true};
    const Problem v200{.m = 40, .k = 160, .n = 64, .transpose_x2 = true, .bias_dtype = int32};
    const Problem narrow{.m = 40, .k = 64, .n = 70, .transpose_x2 = true, .out_dtype = int8};
    const Problem pp{.m = 1030, .k = 96, .n = 16, .transpose_x2 = true, .bias_dtype = int32};
    const Problem pp_token{.m = 40,
                           .k = 160,
                           .n = 64,
                           .transpose_x2 = true,
                           .x2_scale_dtype = float32,
                           .per_token = true,
                           .bias_dtype = int32};
    const std::string blocks = "base_m=32,base_n=32,base_k=32,step_ka=2,step_kb=1,used_cores=1,";
    std::vector<Scenario> all{{"910B3", words, blocks + "kernel=cube_basic"},
                              {"910B3", words, blocks + "kernel=cube_general"},
                              {"910B3", split,
                               "kernel=cube_split_k,base_m=32,base_n=32,base_k=32,step_ka=2,step_kb=2,depth_b1=4,"
                               "single_core_k=64,used_cores=2"},
                              {"910B3", one_row, blocks + "kernel=pertoken_basic,ub_calc_m=1"},
                              {"310P3", v200, blocks + "db_l0c=1"},
                              {"310P3", narrow, "base_m=32,base_n=32,base_k=32,used_cores=2"},
                              {"310P3", pp, "base_m=256,base_n=16,base_k=32,used_cores=1"},
                              {"310P3", pp_token, "base_m=32,base_n=32,base_k=32,used_cores=1"}};
    // With k in one chunk and no bias, nothing else keeps the scale words of two blocks apart.
    all.push_back({"910B3",
                   {.m = 32, .k = 32, .n = 120},
                   "kernel=cube_general,base_m=32,base_n=32,used_cores=1,step_n=4,depth_b1=4"});
    for (const char* kernel : {"bf16_basic", "bf16_general", "bf16_opt"})
        all.push_back({"910B3", bf16, blocks + "ub_calc_m=12,kernel=" + kernel});
    for (const char* kernel : {"pertoken_basic", "pertoken_basic_1to2", "pertoken_general"})
        all.push_back({"910B3", token, blocks + "ub_calc_m=12,kernel=" + kernel});
    all.push_back({"910B3", token, blocks + "ub_calc_m=12,kernel=pertoken_opt,base_m=48"});
    return all;
}

TEST(Mutation, EveryMissingPairIsCaughtOrListedAsRedundant) {
    std::map<std::string_view, std::pair<Count, Count>> caught_and_missed;
    std::set<Kernel> kernels;
    for (const auto& [name, problem, tile] : scenarios()) {
        const Soc soc = load_soc(name);
        const Tiling tiling = test::tiling_for(soc, problem, tile);
        const Program program = generate_program(soc, problem, tiling);
        kernels.insert(tiling.kernel);
        ASSERT_NO_THROW(check_program(soc, program));
        const Launch& launch = program.launches[program.main_launch];
        std::vector<Code> group;
        while (group.size() < launch.members.size()) group.push_back(test::code_of(launch.stream(0, group.size())));
        for (const FlagPair& pair : working_pairs(group)) {
            const bool caught = is_caught(soc, program, pair);
            ++(caught ? caught_and_missed[pair.guards].first : caught_and_missed[pair.guards].second);
        }
    }
    EXPECT_EQ(kernels.size(), 14U);
    for (const auto& [guards, counts] : caught_and_missed) {
        const Spare found = counts.second == 0 ? Spare::none : counts.first == 0 ? Spare::all : Spare::some;
        EXPECT_EQ(found, redundant_flags.contains(guards) ? redundant_flags.at(guards).first : Spare::none) << guards;
    }
}

/// Whether `later` reads from where `earlier` starts to write. This knows nothing of the check's own rules.
bool reads_result_of(const Instruction& later, const Instruction& earlier) {
    bool found = false;
    for_each_access(earlier, [&](const Access& written) {
        for_each_access(later, [&](const Access& read) {
            found |= written.use == Use::write && read.use == Use::read && read.start.space == written.start.space &&
                     read.start.offset == written.start.offset;
        });
    });
    return found;
}

/// The check's complaint if one core of the main launch runs `code` instead, or nothing.
std::string complaint_with(const Soc& soc, Program program, std::size_t changed, const Code& code) {
    Launch& launch = program.launches[program.main_launch];
    launch.stream = [&, original = launch.stream](Count group, std::size_t member) {
        return group == 0 && member == changed ? test::stream_of(code) : original(group, member);
    };
    try {
        check_program(soc, program);
        return "";
    } catch (const ProgramError& error) {
        return error.what();
    }
}

TEST(Mutation, AMissingBarrierBetweenDependentInstructionsIsARace) {
    std::set<Pipe> caught_on;
    for (const auto& [name, problem, tile] : scenarios()) {
        const Soc soc = load_soc(name);
        const Program program = generate_program(soc, problem, test::tiling_for(soc, problem, tile));
        const Launch& launch = program.launches[program.main_launch];
        for (std::size_t member = 0; member < launch.members.size(); ++member) {
            const Code code = test::code_of(launch.stream(0, member));
            const auto is_barrier = [](const Instruction& each) {
                return std::holds_alternative<Barrier>(each) && std::get<Barrier>(each).pipe;
            };
            for (std::size_t at = 1; at + 1 < code.size(); ++at) {
                if (!is_barrier(code[at])) continue;
                Code mutant = code;
                mutant.erase(mutant.begin() + at);
                const std::string complaint = complaint_with(soc, program, member, mutant);
                const bool arithmetic =
                    std::holds_alternative<VectorOp>(code[at - 1]) && std::holds_alternative<VectorOp>(code[at + 1]);
                if (complaint.empty() && !(arithmetic && reads_result_of(code[at + 1], code[at - 1]))) continue;
                EXPECT_THAT(complaint, testing::HasSubstr("no barrier orders")) << tile << ", instruction " << at;
                EXPECT_FALSE(is_barrier(code[at + 1]) && pipe_of(code[at + 1]) == pipe_of(code[at]))
                    << "a second barrier does the job";
                caught_on.insert(pipe_of(code[at]));
            }
            // With all of them gone, no vector core's arithmetic can be sound.
            Code bare = code;
            std::erase_if(bare, is_barrier);
            if (launch.members[member] == CoreKind::vector) {
                EXPECT_THAT(complaint_with(soc, program, member, bare), testing::HasSubstr("no barrier orders"))
                    << tile;
            }
        }
    }
    EXPECT_THAT(caught_on, testing::IsSupersetOf({Pipe::vector, Pipe::cube, Pipe::fixpipe}));
}

}  // namespace
}  // namespace cubesim
