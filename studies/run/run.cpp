#include "studies/run/run.hpp"

#include <deque>

#include "base/files/npy.hpp"
#include "base/files/output_files.hpp"
#include "base/numbers/float_environment.hpp"
#include "studies/run/findings.hpp"
#include "studies/run/recording.hpp"
#include "studies/run/run_document.hpp"
#include "studies/run/tensor_files.hpp"
#include "traces/chrome_trace.hpp"
#include "traces/profile_writer.hpp"
#include "traces/waveform.hpp"

namespace cubesim {
namespace {

Timing time_for(const Job& job, const RunOrder& order) {
    const bool traced = !order.trace.empty() || !order.vcd.empty();
    if (!traced && !order.with_activity) return simulate_timing(job, order.timing);
    return simulate_and_record(job.soc, job.program(), order.timing,
                               traced ? std::optional(order.tracing) : std::nullopt);
}

}  // namespace

RunResult run(const LoadedJob& call, const RunOrder& order) {
    const DefaultFloatEnvironment environment;
    if (order.needs_timing() && !order.timed)
        throw InputError("a trace, a waveform or a profile needs timing: leave out --no-timing");
    const bool out_is_npy = !order.out.empty() && !std::filesystem::is_other(order.out) && is_npy_path(order.out);

    const Job& job = call.job;
    if (order.checked) check_hazards(job);
    const Tensor out = call.operands.x1 ? call.compute(order.values) : Tensor{};
    const std::optional<Timing> timing = order.timed ? std::optional(time_for(job, order)) : std::nullopt;
    Json document = run_document(job, order.timing, timing ? &*timing : nullptr);
    if (out) document["output"] = output_findings(out, call.operands);
    if (order.checked) document["checked"] = true;

    std::deque<std::string> texts;
    std::vector<OutputFile> files;
    const auto add = [&](const std::filesystem::path& path, std::string text, std::string_view rest = "") {
        files.push_back({path, {texts.emplace_back(std::move(text)), rest}});
    };
    if (!order.out.empty()) add(order.out, out_is_npy ? npy_header(out) : "", out.chars());
    if (!order.trace.empty())
        add(order.trace,
            chrome_trace(timing->timeline, fmt::format("{}: {}", job.soc.name, problem_text(job.problem))));
    if (!order.vcd.empty()) add(order.vcd, waveform_of(timing->timeline));
    if (!order.profile.empty())
        add(order.profile, profile_header() + profile_row({job.soc, job.problem, *timing, order.timing.static_graph,
                                                           order.timing.warm_weights}));
    replace_files(files);
    return {std::move(document), out};
}

}  // namespace cubesim
