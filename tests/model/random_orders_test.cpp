// The hazard check against a naive chip. A random program starts with flags between each instruction and the next, and
// loses them for as long as the check passes it. That ends where a false pass would lie, next to many refusals.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <numeric>
#include <set>

#include "base/error.hpp"
#include "model/check/hazard_check.hpp"
#include "model/text/program_text.hpp"
#include "tests/model/naive_chip.hpp"

namespace naive {
namespace {

constexpr std::array pipe_names{"S", "MTE1", "MTE2", "MTE3", "M", "FIX", "V"};

// The first of two cells of 1024 bytes each.
constexpr int w = 1;
constexpr int l1 = first_local;
constexpr int l0a = first_local + 2;
constexpr int l0c = first_local + 4;
constexpr int ub = first_local + 6;

/// Lines with the same `bundle` above 0 are left out together.
struct Line {
    int core;
    Op op;
    int bundle;
};

class RandomProgram {
public:
    explicit RandomProgram(std::mt19937_64& random) : random_(random) {
        const std::array<Launch, 8> shapes{{{1, 1, true},
                                            {1, 1, true},
                                            {2, 1, false},
                                            {1, 2, true},
                                            {1, 2, true},
                                            {1, 3, true},
                                            {1, 3, true},
                                            {2, 2, true}}};
        shape_ = shapes[below(shapes.size())];
        full_.resize(cores());
        for (int count = 4 + below(8), core = 0; count > 0; --count) {
            if (below(2) == 0) core = below(cores());
            add_work(core, shape_.is_cube(core) ? cube_work(core) : vector_work());
        }
        for (int core = 0; core < cores(); ++core) {
            for (int cell = 0; cell < 2; ++cell) {
                if (full_[core][cell] && below(20) > 0) add_work(core, fixpipe(core, cell, 1, true));
            }
        }
    }

    int bundles() const { return bundles_; }

    Launch without(const std::set<int>& left_out) const {
        Launch launch = shape_;
        launch.cores.resize(cores());
        for (const Line& line : lines_) {
            if (!left_out.contains(line.bundle)) launch.cores[line.core].push_back(line.op);
        }
        return launch;
    }

private:
    int cores() const { return shape_.groups * shape_.members; }
    int below(std::size_t limit) { return static_cast<int>(random_() % limit); }

    template <class... Args>
    static Op work(Pipe pipe, std::vector<Move> moves, fmt::format_string<Args...> text, Args&&... args) {
        return {pipe == S ? Op::load : Op::work, pipe, fmt::format(text, std::forward<Args>(args)...),
                std::move(moves)};
    }
    Op scalar_load(int cell) { return work(S, {{{w + cell}}}, "LOAD r3 <- w+{}, float32", 1024 * cell); }

    Op vector_work() {
        const int a = below(2);
        const int b = below(2);
        switch (below(12)) {
            case 0: return scalar_load(a);
            case 1: return work(V, {{{ub + a}, ub + b}}, "ABS UB:{} <- UB:{}, 1 x 256 lanes", 1024 * b, 1024 * a);
            case 2: return work(MTE2, {{{sums}, ub + b}}, "COPY UB:{} <- sums+0, 8 B", 1024 * b);
            case 3: return {Op::store, S, fmt::format("STORE w+{} <- 1, int32", 1024 * a), {{.to = w + a}}};
            case 4:
            case 5: return work(MTE2, {{{w + a}, ub + b}}, "COPY UB:{} <- w+{}, 1024 B", 1024 * b, 1024 * a);
            case 6:
            case 7: return work(MTE3, {{{ub + a}, w + b}}, "COPY w+{} <- UB:{}, 1024 B", 1024 * b, 1024 * a);
            default: {
                const int bytes = std::array{1, 2, 2, 4}[below(4)];
                const int first = bytes == 4 ? 0 : b;
                return work(MTE3, {{.from = {ub + a}, .to = sums, .adds_from_byte = first, .element_bytes = bytes}},
                            "COPY sums+{} <- UB:{}, 4 B, atomic as int{}", first, 1024 * a, 8 * bytes);
            }
        }
    }

    Op cube_work(int core) {
        const int a = below(2);
        const int b = below(2);
        const int cells = a == 0 ? 1 + below(2) : 1;
        const bool all_full = full_[core][a] && full_[core][a + cells - 1];
        const bool all_free = !full_[core][a] && !full_[core][a + cells - 1];
        switch (below(12)) {
            case 0: return work(MTE3, {{{l1 + a}, w + b}}, "COPY w+{} <- L1:{}, 1024 B", 1024 * b, 1024 * a);
            case 1:
                return work(MTE1, {{{l1 + a}, l0a + b}}, "LOAD2D L0A:{} <- L1:{}, repeat 1, stride 1, gap 0", 1024 * b,
                            1024 * a);
            case 2:
            case 3:
            case 4: return work(MTE2, {{{w + a}, l1 + b}}, "COPY L1:{} <- w+{}, 1024 B", 1024 * b, 1024 * a);
            case 5: return fixpipe(core, a, cells, false);
            case 6:
                return work(FIX, {{.from = {l0c + a}, .to = sums, .element_bytes = 4}},
                            "FIXPIPE sums+0 <- L0C:{}, 1 x 1, pitch 4 B, raw, atomic", 1024 * a);
            case 7: return mmad(core, a, cells, all_free ? 2 * below(2) : 0);
            default: return all_free ? mmad(core, a, cells, 3) : fixpipe(core, a, all_full ? cells : 1, full_[core][a]);
        }
    }

    Op mmad(int core, int first, int cells, int unit_flag) {
        const int a = below(2);
        const bool keeps = below(2) == 0;
        std::vector<Move> moves;
        for (int cell = first; cell < first + cells; ++cell) {
            moves.push_back({{l0a + a}, l0c + cell, unit_flag == 0 ? -1 : l0c + cell, unit_flag == 3});
            if (keeps) moves.back().from.push_back(l0c + cell);
            full_[core][cell] |= unit_flag == 3;
        }
        return work(M, moves, "MMAD L0C:{} <- L0A:{}, L0B:0, m16 n{} k32, init {}{}", 1024 * first, 1024 * a,
                    16 * cells, keeps ? "keep" : "zero",
                    unit_flag == 0 ? "" : fmt::format(", unit flag {}", unit_flag));
    }

    /// The rows of a FIXPIPE of two cells interleave in w, but the naive chip gives each cell its own.
    Op fixpipe(int core, int first, int cells, bool unit_flag) {
        const int target = cells == 1 ? below(2) : 0;
        const bool frees = unit_flag && below(4) > 0;
        std::vector<Move> moves;
        for (int cell = first; cell < first + cells; ++cell) {
            moves.push_back({{l0c + cell}, w + target + cell - first, unit_flag ? l0c + cell : -1, frees});
            full_[core][cell] &= !frees;
        }
        return work(FIX, moves, "FIXPIPE w+{} <- L0C:{}, 16 x {}, pitch {} B, raw{}", 1024 * target, 1024 * first,
                    16 * cells, 64 * cells,
                    frees       ? ", unit flag 3"
                    : unit_flag ? ", unit flag 2"
                                : "");
    }

    void add_work(int core, const Op& op) {
        if (last_core_ == core) order_within(core, last_pipe_, op.pipe);
        if (last_core_ >= 0 && last_core_ != core) order_across(last_core_, last_pipe_, core);
        lines_.push_back({core, op, 0});
        if (op.kind == Op::store) lines_.push_back({core, {Op::flush, S, "FLUSH all"}, ++bundles_});
        last_core_ = core;
        last_pipe_ = op.pipe;
    }

    void order_within(int core, Pipe from, Pipe to) {
        if (from == S) return;
        const int bundle = ++bundles_;
        if (from == to)
            return lines_.push_back({core, {Op::bar, from, fmt::format("BAR {}", pipe_names[from])}, bundle});
        if ((from == MTE1 && to == S) || std::set{from, to} == std::set{M, MTE3} || below(10) == 0)
            return lines_.push_back({core, {Op::bar_all, S, "BAR all"}, bundle});
        const std::string flag = fmt::format("{}>{} 0", pipe_names[from], pipe_names[to]);
        lines_.push_back({core, {Op::set, from, "SET " + flag, {}, from * pipe_count + to}, bundle});
        lines_.push_back({core, {Op::wait, to, "WAIT " + flag, {}, from * pipe_count + to}, bundle});
    }

    void order_across(int from, Pipe pipe, int to) {
        if (shape_.is_cube(from) != shape_.is_cube(to)) {
            signal(from, pipe, Reach::group);
            if (from / shape_.members == to / shape_.members) return;
            from = from / shape_.members * shape_.members + to % shape_.members;
            pipe = S;
        }
        const bool are_a_pair = from / shape_.members == to / shape_.members && shape_.members == 3;
        signal(from, pipe, are_a_pair ? Reach::pair : Reach::chip);
    }

    /// Few ids serve every scope. Some signals are repeated often enough to fill a counter, and some lose a wait.
    void signal(int from, Pipe pipe, Reach reach) {
        const int bundle = ++bundles_;
        const int id = below(2);
        const int times = below(4) == 0 ? 6 + below(11) : 1;
        const char* scope = std::array{"", " (chip)", ", between vector cores"}[static_cast<int>(reach)];
        for (int core = 0; core < cores(); ++core) {
            if (reach != Reach::chip && core / shape_.members != from / shape_.members) continue;
            const bool same_kind = shape_.is_cube(core) == shape_.is_cube(from);
            const Pipe after = core == from && pipe != S ? pipe : below(2) == 0 ? MTE2 : MTE3;
            const Op set{Op::xset, after, fmt::format("XSET {} {}{}", pipe_names[after], id, scope), {}, id, reach};
            const Op wait{Op::xwait, S, fmt::format("XWAIT {}{}", id, scope), {}, id, reach};
            if (same_kind) lines_.insert(lines_.end(), times, {core, set, bundle});
            if (same_kind == (reach != Reach::group))
                lines_.insert(lines_.end(), below(60) == 0 ? times - 1 : times, {core, wait, bundle});
        }
    }

    std::mt19937_64& random_;
    Launch shape_{};
    std::vector<Line> lines_;
    std::vector<std::array<bool, 2>> full_;
    int bundles_ = 0;
    int last_core_ = -1;
    Pipe last_pipe_ = S;
};

std::string text_of(const Launch& launch) {
    const std::array groups{launch.has_cube ? "cube" : "vector", "cube + 1 vector", "cube + 2 vector"};
    std::string text = fmt::format(
        "cubesim program 1\ntensor sums: workspace, int8 (8)\ntensor w: workspace, int8 (2048)\nlaunch L ({} x {})\n",
        launch.groups, groups[launch.members - 1]);
    for (int core = 0; core < std::ssize(launch.cores); ++core) {
        text += fmt::format("core{}.{}{}:\n", core / launch.members, launch.is_cube(core) ? "cubecore" : "veccore",
                            std::max(core % launch.members - 1, 0));
        for (const Op& op : launch.cores[core]) text += op.text + "\n";
    }
    return text;
}

/// Empty if the check passes it.
std::string refusal_of(const Launch& launch) {
    static const cubesim::Soc soc = cubesim::load_soc("910B3");
    const cubesim::Program program = cubesim::parse_program(text_of(launch)).program;
    try {
        cubesim::check_program(soc, program);
        return "";
    } catch (const cubesim::ProgramError& error) {
        return error.what();
    }
}

/// Empty if all orders give one result.
std::string fault_seen_in(const Launch& launch, int orders, std::mt19937_64& random) {
    const Outcome first = Chip(launch).run(random);
    for (int order = 1; first.fault.empty() && order < orders; ++order) {
        const Outcome other = Chip(launch).run(random);
        if (other != first) return other.fault.empty() ? "two results" : other.fault;
    }
    return first.fault;
}

void compare_with_naive_chip(int programs, std::uint64_t seed) {
    std::mt19937_64 random(seed);
    std::map<std::string, int> refusals;  // by what the naive chip made of them
    int passed = 0;
    const auto is_refused = [&](const Launch& launch) {
        const std::string refusal = refusal_of(launch);
        EXPECT_THAT(refusal, testing::Not(testing::HasSubstr("illegal")));
        if (!refusal.empty()) ++refusals[fault_seen_in(launch, 100, random)];
        return !refusal.empty();
    };
    for (int count = 0; count < programs; ++count) {
        const RandomProgram program(random);
        if (is_refused(program.without({}))) continue;
        std::vector<int> bundles(program.bundles());
        std::iota(bundles.begin(), bundles.end(), 1);
        std::ranges::shuffle(bundles, random);
        std::set<int> left_out;
        for (const int bundle : bundles) {
            left_out.insert(bundle);
            if (is_refused(program.without(left_out))) left_out.erase(bundle);
        }
        const Launch barest = program.without(left_out);
        ASSERT_EQ(fault_seen_in(barest, 25, random), "") << "the check passes\n" << text_of(barest);
        ++passed;
    }
    int refused = 0;
    for (const auto& [fault, count] : refusals) refused += count;
    fmt::print("{} programs passed; of {} refusals, {} showed no fault\n", passed, refused, refusals[""]);
    EXPECT_GT(passed, programs / 2);
    EXPECT_LT(refusals[""], refused / 10);
    for (const char* fault : {"two results", "overflow"}) EXPECT_GT(refusals[fault], 0) << fault;
}

TEST(RandomOrders, WhatPassesHasOneResultAndWhatIsRefusedMostlyHasNot) { compare_with_naive_chip(150, 1); }
TEST(RandomOrdersSlow, TheSameOnManyPrograms) { compare_with_naive_chip(5000, 2); }

}  // namespace
}  // namespace naive
