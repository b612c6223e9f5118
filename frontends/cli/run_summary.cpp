#include <algorithm>

#include "frontends/cli/command.hpp"
#include "frontends/cli/summaries.hpp"
#include "studies/run/bound.hpp"
#include "studies/run/confidence.hpp"
#include "traces/chrome_trace.hpp"

namespace cubesim::cli {
namespace {

std::string byte_count(Bytes bytes) {
    const auto count = static_cast<double>(bytes);
    if (count >= 1e9) return fmt::format("{:.1f} GB", count / 1e9);
    return count >= 1e6 ? fmt::format("{:.1f} MB", count / 1e6) : fmt::format("{:.1f} kB", count / 1e3);
}

using PipeTimes = std::vector<std::pair<const char*, double>>;

std::string pipe_shares(double core_us, const PipeTimes& pipes) {
    std::vector<std::string> parts;
    for (const auto& [name, busy_us] : pipes) {
        if (busy_us > 0) parts.push_back(fmt::format("{} {:.0f}%", name, 100 * busy_us / core_us));
    }
    return fmt::to_string(fmt::join(parts, ", "));
}

void print_pipes(const Counters& counters) {
    const bool has_vector_cores = counters.aiv_time_us > 0;
    std::vector<std::string> parts;
    if (counters.aicore_time_us > 0) {
        parts.push_back(pipe_shares(counters.aicore_time_us, {{"cube", counters.mac_us},
                                                              {"MTE1", counters.mte1_us},
                                                              {"MTE2", counters.mte2_us},
                                                              {"MTE3", counters.mte3_us},
                                                              {"fixpipe", counters.fixpipe_us},
                                                              {"vector", has_vector_cores ? 0 : counters.vec_us}}));
    }
    if (has_vector_cores) {
        const PipeTimes pipes{
            {"vector", counters.vec_us}, {"MTE2", counters.aiv_mte2_us}, {"MTE3", counters.aiv_mte3_us}};
        if (const std::string shares = pipe_shares(counters.aiv_time_us, pipes); !shares.empty())
            parts.push_back("on the vector cores: " + shares);
    }
    std::erase(parts, "");
    if (!parts.empty()) print_line("Pipes", "{}", fmt::join(parts, "; "));
}

void print_traffic(const Traffic& traffic) {
    const std::string operands = traffic.l0a_written == 0
                                     ? ""
                                     : fmt::format("{} into L0A, {} into L0B, ", byte_count(traffic.l0a_written),
                                                   byte_count(traffic.l0b_written));
    print_line("Memory", "{} from DRAM, {} from L2 ({:.0f}% hits), {}{} written", byte_count(traffic.dram_read),
               byte_count(traffic.l2_read), 100 * traffic.l2_hit_rate(), operands, byte_count(traffic.l2_written));
}

void print_causes(const Timing& timing, const Soc& soc) {
    auto causes = all_causes;
    std::ranges::stable_sort(causes, std::greater<>(), [&](Cause cause) { return timing.time_on(cause); });
    print_line("Bound", "by {}. The critical path of {}:", bound_text(timing, soc), timing.critical_core);
    for (const Cause cause : causes) {
        const double percent = 100 * timing.time_on(cause) / timing.duration_us;
        if (percent >= 0.5)
            print_line("", "{:9.1f} us {:3.0f}%  {}", timing.time_on(cause), percent, meaning_of(cause));
    }
    for (const Penalty penalty : timing.notable_penalties()) {
        const PenaltyText& text = description_of(penalty);
        print_line("Penalty", "{:.1f} us of that path is lost to {}", timing.time_on(penalty), text.meaning);
        print_line("", "to cure it, {}", text.cure);
    }
}

void print_timing(const Timing& timing, const Plan& plan, double macs) {
    const Soc& soc = plan.soc;
    const Throughput rates = throughput_of(timing, macs);
    const std::string arithmetic = macs == 0 ? ""
                                             : fmt::format("{:.1f} TOPS ({:.0f}% of {:.0f}), ", rates.tops,
                                                           100 * rates.tops / peak_tops_of(plan), peak_tops_of(plan));
    print_line("Time", "{}: {}{:.0f} GB/s of DRAM ({:.0f}% of {:.0f})",
               time_text(timing.duration_us, interval_of(plan, timing)), arithmetic, rates.gb_s,
               100 * rates.gb_s / soc.dram_peak_gb_s, soc.dram_peak_gb_s);
    for (const auto& [name, duration_us] : timing.conversions)
        print_line("", "and {:.1f} us for {}, which the API adds", duration_us, name);
    print_pipes(timing.counters);
    print_traffic(timing.traffic);
    print_causes(timing, soc);
}

}  // namespace

void print_output(const OutputFindings& output) {
    const std::string nan = output.nan == 0 ? "" : fmt::format(", {} NaN: {}", output.nan, output.nan_origin);
    print_line("Output", "{} elements, {} saturated{}", output.elements, output.saturated, nan);
    print_line("Grade", "{}{}{}", grade_of(output.caveat), output.caveat.empty() ? "" : ": ", output.caveat);
}

void print_run(const RunResult& run) {
    const Summary summary = run.plan->summary();
    fmt::print("{}: {}\n", text_of(run.plan->soc.name), text_of(summary.title));
    if (!summary.pieces.empty()) {
        print_line("Tiling", "{} on {} cores, {}; {}", summary.kernel, summary.cores, summary.pieces,
                   summary.vendors ? fmt::format("the vendor's choice ({})", summary.path) : "not the vendor's choice");
    }
    if (run.timing) print_timing(*run.timing, *run.plan, summary.macs);
    if (run.findings) print_output(*run.findings);
    if (run.checked) {
        print_line("Check", "{}no race between pipes or cores, and no unwritten byte reaches the output",
                   run.assumed.empty() ? "" : "given what is assumed below, ");
        if (summary.vendors) print_line("", "this proves cubesim's instructions, not the vendor's binary");
        for (const std::string& assumption : run.assumed) print_line("Assumed", "{}", text_of(assumption));
    }
    for (const std::string& caveat : run.caveats) print_line("Note", "{}", text_of(caveat));
    if (const std::string note = run.timing ? omission_note(run.timing->timeline) : ""; !note.empty())
        print_line("Note", "{}", note);
}

}  // namespace cubesim::cli
