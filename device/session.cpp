#include "device/session.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <csignal>
#include <cstdio>
#include <functional>
#include <locale>
#include <map>
#include <tuple>

#include "base/files/output_files.hpp"
#include "device/timing.hpp"
#include "model/check/hazard_check.hpp"
#include "model/chip/capabilities.hpp"
#include "traces/chrome_trace.hpp"
#include "traces/profile_writer.hpp"

namespace cubesim::device {
namespace {

constexpr Bytes max_plan_bytes = 48 * mib;
constexpr Count max_traces = 16;

/// Of all sessions together.
struct KeptPlans {
    std::map<std::tuple<Handle, const Operator*, Call>, std::shared_ptr<PlannedCall>, std::less<>> by_call;
    Bytes bytes = 0;
};

/// Most of a plan is its copy of the chip. A list, such as the rows of each expert, is held in several forms.
Bytes bytes_to_keep(const Call& call) {
    Bytes bytes = 10 * kib;
    for (const auto& [name, value] : call.attributes) {
        if (const Shape* list = std::get_if<Shape>(&value)) bytes += 6 * std::ssize(*list) * size_of(DType::int64);
    }
    return bytes;
}

std::string matrix_layout_text(const Call& call, const Plan& plan, const TensorSlot& slot) {
    const TensorDescription& tensor = *call.tensors[slot];
    std::string text = fmt::format("{} view {}, strides {}, storage {}", slot.api_name, shape_text(tensor.shape),
                                   shape_text(tensor.strides.empty() ? dense_strides(tensor.shape) : tensor.strides),
                                   shape_text(tensor.storage_shape));
    // A transposed view inverts the flag, which is the usual surprise.
    const std::string flag = fmt::format("transpose_{}", slot.name);
    if (const bool* given = std::get_if<bool>(&call.attributes[flag])) {
        text += fmt::format(", transpose{}{} {}, in effect {}", std::toupper(slot.api_name[0], std::locale::classic()),
                            slot.api_name.substr(1), *given, plan.fields()[flag] == Value(true));
    }
    return text;
}

/// What CUBESIM_LOG prints of a call: its sizes, how its matrices lie in memory, its kernel and its launches.
std::string call_log_line(const Call& call, const Plan& plan) {
    const Summary summary = plan.summary();
    std::vector<std::string> parts{summary.title};
    for (const TensorUse& use : plan.uses) {
        if (!use.slot.is_output() && use.shape.size() >= 2 && call.tensors[use.slot])
            parts.push_back(matrix_layout_text(call, plan, use.slot));
    }
    std::vector<std::string> launches;
    for (const Launch& launch : plan.program().launches) launches.push_back(launch.name);
    return fmt::format("{}; kernel {}; launches {}", fmt::join(parts, "; "), summary.kernel, fmt::join(launches, ", "));
}

/// If the disk fills up, or the file reaches its limit, the part that was written is taken back.
void append_row(const std::filesystem::path& file, std::string_view row) {
    sigset_t at_limit;
    sigset_t callers;
    sigemptyset(&at_limit);
    sigaddset(&at_limit, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &at_limit, &callers);
    const std::shared_ptr<void> unblocked(nullptr,
                                          [&](void* /*none*/) { pthread_sigmask(SIG_SETMASK, &callers, nullptr); });
    std::error_code not_a_file;
    const std::uintmax_t size = std::filesystem::file_size(file, not_a_file);
    try {
        append_to_file(file, row);
    } catch (const InputError&) {
        if (!not_a_file) std::filesystem::resize_file(file, size, not_a_file);
        throw;
    }
}

}  // namespace

std::optional<ProfileRows>& collected_profile() { return immortal<std::optional<ProfileRows>>(); }

TimingOptions PlannedCall::options_with(Warmth warmth) const {
    TimingOptions chosen = options;
    chosen.warm_weights = warmth.weights;
    chosen.warm_code = warmth.code;
    return chosen;
}

const Timing& PlannedCall::timing(Warmth warmth) {
    if (!known_timings.contains(warmth)) known_timings.emplace(warmth, simulate_timing(*plan, options_with(warmth)));
    return known_timings.at(warmth);
}

Session::Session(Settings chosen, Warn warn) : settings(std::move(chosen)), warn(warn) {
    if (!settings.trace.empty()) traces_.emplace(settings.trace, "CUBESIM_TRACE");
    if (!settings.profile.empty()) profile_.emplace(settings.profile, "CUBESIM_PROFILE");
}

OverflowMode Session::overflow_mode(std::optional<OverflowMode> chosen) const {
    return capabilities_of(soc()).has_inf_nan_mode ? chosen.value_or(settings.values.overflow) : OverflowMode::saturate;
}

std::shared_ptr<PlannedCall> Session::plan(const Operator& op, const Call& call) {
    auto& kept = immortal<KeptPlans>();
    auto known = kept.by_call.find(std::make_tuple(id_, &op, std::cref(call)));
    if (known == kept.by_call.end()) {
        const SharedPlan plan = op.plan(settings.platform, call, &op == settings.retiled ? settings.tile : Overrides{});
        const bool takes_time = !op.fields().empty() && !plan->uses.empty() && plan->uses.front().bytes() > 0;
        const PlannedCall fresh{plan, settings.timing, takes_time, bytes_to_keep(call)};
        if (kept.bytes > max_plan_bytes) kept = {};
        kept.bytes += fresh.bytes;
        known = kept.by_call.emplace(std::tuple(id_, &op, call), std::make_shared<PlannedCall>(fresh)).first;
    }
    const std::shared_ptr<PlannedCall>& planned = known->second;
    for (const std::string& mistake : planned->plan->mistakes) complain(mistake);
    for (const std::string& warning : planned->plan->warnings) warn(warning);
    if (settings.log && planned->takes_time) fmt::print(stderr, "cubesim: {}\n", call_log_line(call, *planned->plan));
    return planned;
}

void Session::compute(const Plan& plan, const Tensors& tensors, OverflowMode overflow) const {
    for (const std::string& warning : plan.input_warnings(tensors)) warn(warning);
    ValueOptions options = settings.values;
    options.overflow = overflow;
    options.overwrites_inputs = true;
    plan.compute(tensors, options);
}

Instant Session::launch(const std::shared_ptr<PlannedCall>& call, const Tensors& tensors, History& history,
                        Clock& clock, const Instant& start, Count stream) {
    if (!call->takes_time) return start;
    const bool is_first = !call->footprint;
    if (is_first && settings.check) check_program(soc(), call->plan->program());
    if (is_first) call->footprint.emplace(*call->plan);
    Warmth warmth = history.add_launch(*call->plan, *call->footprint, tensors);
    if (settings.chose_warm_weights) warmth.weights = settings.timing.warm_weights;
    if (settings.chose_warm_code) warmth.code = settings.timing.warm_code;
    if (is_first && traces_) trace(*call->plan, call->options_with(warmth));
    Instant end = clock.after(start, [call, warmth] { return call->timing(warmth).total_us(); }, call->bytes);
    if (profile_ || collected_profile()) {
        clock.microseconds_between(start, end);  // so that the clock does not skip it: the next row starts there
        add_profile_row(*call, warmth, stream, clock.microseconds_between({}, start));
    }
    return end;
}

void Session::complain(const std::string& message) const {
    if (settings.strict) throw InputError("{} (CUBESIM_STRICT makes this an error)", message);
    warn(message);
}

/// trace.json for the first shape, then trace.2.json and so on.
void Session::trace(const Plan& plan, const TimingOptions& options) {
    if (std::ssize(traced_) > max_traces || !traced_.emplace(plan.operator_name, plan.fields()).second) return;
    Count number = 0;
    traces_->add([&](Count earlier) { number = earlier + 1; });
    if (number > max_traces) return warn(fmt::format("only the first {} shapes are traced", max_traces));
    std::filesystem::path file = settings.trace;
    if (number > 1) file.replace_extension(fmt::format("{}{}", number, file.extension().string()));
    try {
        const Timing timing = simulate_and_record(plan, options, settings.tracing);
        replace_file(file, chrome_trace(timing.timeline, fmt::format("{}: {}", soc().name, plan.summary().title)));
    } catch (const InputError& error) {
        // One choice of cores and window serves shapes of every size, and the launch itself is sound.
        warn(fmt::format("{} was not written: {}", file.string(), error.what()));
    }
}

/// Each row is written at once, so none depends on how the process ends. The run's first row replaces the file.
void Session::add_profile_row(PlannedCall& call, Warmth warmth, Count stream, double start_us) const {
    const Timing& timing = call.timing(warmth);
    const LaunchDescription description = call.plan->launch_description();
    const auto row_at = [&](Count task) {
        return profile_row({soc(), description, timing, call.options.static_graph, warmth.weights, warmth.code, task,
                            stream, start_us});
    };
    if (std::optional<ProfileRows>& collected = collected_profile()) collected->text += row_at(collected->count++);
    if (!profile_) return;
    profile_->add([&](Count rows) {
        const std::string row = row_at(rows);
        std::error_code not_a_file;
        const bool was_emptied = std::filesystem::file_size(settings.profile, not_a_file) == 0;
        if (rows == 0 || was_emptied || !std::filesystem::exists(settings.profile))
            return replace_file(settings.profile, profile_header() + row);
        append_row(settings.profile, row);
    });
}

}  // namespace cubesim::device
