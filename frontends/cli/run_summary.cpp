#include <algorithm>

#include "frontends/cli/command.hpp"
#include "frontends/cli/summaries.hpp"

namespace cubesim::cli {
namespace {

std::string byte_count(const Json& bytes) {
    const double count = number_of(bytes);
    return count >= 1e9   ? fmt::format("{:.1f} GB", count / 1e9)
           : count >= 1e6 ? fmt::format("{:.1f} MB", count / 1e6)
                          : fmt::format("{:.1f} kB", count / 1e3);
}

void print_pipes(const Json& counters) {
    using Pipes = std::vector<std::pair<const char*, const char*>>;
    const auto shares = [&](const char* core_time, const Pipes& pipes) {
        std::vector<std::string> parts;
        for (const auto& [name, key] : pipes) {
            if (counters[key] > 0)
                parts.push_back(
                    fmt::format("{} {:.0f}%", name, 100 * number_of(counters[key]) / number_of(counters[core_time])));
        }
        return fmt::to_string(fmt::join(parts, ", "));
    };
    Pipes main{
        {"cube", "mac_us"}, {"MTE1", "mte1_us"}, {"MTE2", "mte2_us"}, {"MTE3", "mte3_us"}, {"fixpipe", "fixpipe_us"}};
    if (counters["mix_block_dim"] == 0) {
        main.emplace_back("vector", "vec_us");
        return print_line("Pipes", "{}", shares("aicore_time_us", main));
    }
    print_line("Pipes", "{}; on the vector cores: {}", shares("aicore_time_us", main),
               shares("aiv_time_us", {{"vector", "vec_us"}, {"MTE2", "aiv_mte2_us"}, {"MTE3", "aiv_mte3_us"}}));
}

void print_causes(const Json& run) {
    std::vector<Json> causes = run["time_by_cause"];
    std::ranges::stable_sort(causes, std::greater<>(), [](const Json& cause) { return number_of(cause["us"]); });
    print_line("Bound", "by {}. The critical path of {}:", text_of(causes.front()["meaning"]),
               text_of(run["critical_core"]));
    for (const Json& cause : causes) {
        const double percent = 100 * number_of(cause["us"]) / number_of(run["duration_us"]);
        if (percent >= 0.5)
            print_line("", "{:9.1f} us {:3.0f}%  {}", number_of(cause["us"]), percent, text_of(cause["meaning"]));
    }
}

void print_timing(const Json& run) {
    const auto of_peak = [&](const char* key, const char* peak) {
        return 100 * number_of(run[key]) / number_of(run[peak]);
    };
    print_line("Time", "{:.1f} us: {:.1f} TOPS ({:.0f}% of {:.0f}), {:.0f} GB/s of DRAM ({:.0f}% of {:.0f})",
               number_of(run["duration_us"]), number_of(run["tops"]), of_peak("tops", "peak_tops"),
               number_of(run["peak_tops"]), number_of(run["gb_s"]), of_peak("gb_s", "peak_gb_s"),
               number_of(run["peak_gb_s"]));
    for (const Json& conversion : run["conversions"])
        print_line("", "and {:.1f} us for {}, which the API adds", number_of(conversion["duration_us"]),
                   text_of(conversion["name"]));
    print_pipes(run["counters"]);
    const Json& bytes = run["bytes"];
    print_line("Memory", "{} from DRAM, {} from L2 ({:.0f}% hits), {} into L0A, {} into L0B, {} written",
               byte_count(bytes["dram_read"]), byte_count(bytes["l2_read"]), 100 * number_of(run["l2_hit_rate"]),
               byte_count(bytes["l0a_written"]), byte_count(bytes["l0b_written"]), byte_count(bytes["l2_written"]));
    print_causes(run);
}

}  // namespace

void print_output(const Json& output) {
    const std::string nan =
        output["nan"] == 0 ? "" : fmt::format(", {} NaN: {}", text_of(output["nan"]), text_of(output["nan_origin"]));
    print_line("Output", "{} elements, {} saturated{}", text_of(output["elements"]), text_of(output["saturated"]), nan);
}

void print_run(const Json& run) {
    const Json& tiling = run["tiling"];
    fmt::print("{}: {}\n", text_of(run["soc"]), text_of(run["title"]));
    print_line("Tiling", "{} on {} cores, blocks of {} x {} x {} (m, n, k); {}", text_of(tiling["kernel"]),
               text_of(tiling["used_cores"]), text_of(tiling["base_m"]), text_of(tiling["base_n"]),
               text_of(tiling["base_k"]),
               tiling["vendors"] == 1 ? fmt::format("the vendor's choice ({})", text_of(tiling["path"]))
                                      : "not the vendor's choice");
    if (run.contains("duration_us")) print_timing(run);
    if (run.contains("output")) print_output(run["output"]);
    if (run.contains("checked"))
        print_line("Check", "no race between pipes or cores, and no unwritten byte reaches the output");
    for (const Json& caveat : run.value("caveats", Json::array())) print_line("Note", "{}", text_of(caveat));
    if (run.contains("trace_note")) print_line("Note", "{}", text_of(run["trace_note"]));
}

}  // namespace cubesim::cli
