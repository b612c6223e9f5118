#include "studies/device/session.hpp"

#include <csignal>
#include <cstdio>

#include "base/files/output_files.hpp"
#include "studies/device/call_log.hpp"
#include "studies/run/run.hpp"
#include "traces/profile_writer.hpp"

namespace cubesim {
namespace {

constexpr Bytes max_plan_bytes = 48 * mib;
constexpr Count most_traces = 16;

/// Most of a plan is its copy of the chip. A list, such as the rows of each expert, is held in several forms.
Bytes bytes_to_keep(const Call& call) {
    Bytes bytes = 10 * kib;
    for (const auto& [name, value] : call.attributes) {
        if (const Shape* list = std::get_if<Shape>(&value)) bytes += 6 * std::ssize(*list) * size_of(DType::int64);
    }
    return bytes;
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

const Timing& PlannedCall::timing() {
    if (!timing_) timing_ = simulate_timing(*plan_, options_);
    return *timing_;
}

DeviceSession::DeviceSession(DeviceSettings settings, Warn warn)
    : settings_(std::move(settings)), platform_(platform_of(settings_.request)), warn_(std::move(warn)) {
    if (!settings_.trace.empty()) traces_.emplace(settings_.trace, "CUBESIM_TRACE");
    if (!settings_.profile.empty()) profile_.emplace(settings_.profile, "CUBESIM_PROFILE");
}

OverflowMode DeviceSession::overflow_mode(std::optional<OverflowMode> chosen) const {
    return soc().is_310p() ? OverflowMode::saturate : chosen.value_or(settings_.request.values.overflow);
}

std::shared_ptr<PlannedCall> DeviceSession::plan(const Operator& op, const Call& call) {
    std::pair key{op.name(), call};
    auto known = plans_.find(key);
    if (known == plans_.end()) {
        // The overrides are for the operator of the request: another has other fields.
        const Request& request = settings_.request;
        SharedPlan plan = op.plan(platform_, call, &op == request.op ? request.tile : Overrides{});
        const bool takes_time = !op.fields().empty() && !plan->uses.empty() && plan->uses.front().bytes() > 0;
        const Bytes bytes = bytes_to_keep(call);
        if ((plan_bytes_ += bytes) > max_plan_bytes) {
            plans_.clear();
            plan_bytes_ = bytes;
        }
        known = plans_.emplace(std::move(key), std::make_shared<PlannedCall>(plan, request.timing, takes_time, bytes))
                    .first;
    }
    const std::shared_ptr<PlannedCall>& planned = known->second;
    for (const std::string& mistake : planned->plan().mistakes) complain(mistake);
    for (const std::string& warning : planned->plan().warnings) warn(warning);
    if (settings_.log && planned->takes_time_)
        fmt::print(stderr, "cubesim: {}\n", call_log_line(call, planned->plan()));
    return planned;
}

void DeviceSession::compute(const Plan& plan, const Tensors& tensors, OverflowMode overflow) {
    for (const std::string& warning : plan.input_warnings(tensors)) warn(warning);
    ValueOptions options = settings_.request.values;
    options.overflow = overflow;
    plan.compute(tensors, options);
}

Instant DeviceSession::launch(const std::shared_ptr<PlannedCall>& call, DeviceClock& clock, const Instant& start,
                              Count stream) {
    if (!call->takes_time_) return start;
    if (!call->was_launched_) {
        if (settings_.check) check_hazards(call->plan());
        if (traces_) trace(*call);
        call->was_launched_ = true;
    }
    Instant end = clock.after(start, [call] { return call->timing().total_us(); }, call->bytes_);
    if (profile_) {
        clock.microseconds_between(start, end);  // so that the clock does not skip it: the next row starts there
        add_profile_row(*call, stream, clock.microseconds_between({}, start));
    }
    return end;
}

void DeviceSession::complain(const std::string& message) {
    if (settings_.strict) throw InputError("{} (CUBESIM_STRICT makes this an error)", message);
    warn(message);
}

/// trace.json for the first shape, then trace.2.json and so on.
void DeviceSession::trace(const PlannedCall& call) {
    if (std::ssize(traced_) > most_traces || !traced_.emplace(call.plan().operator_name, call.plan().fields()).second)
        return;
    Count number = 0;
    traces_->add([&](Count earlier) { number = earlier + 1; });
    if (number > most_traces) return warn(fmt::format("only the first {} shapes are traced", most_traces));
    RunOrder order{.timing = call.options_, .tracing = settings_.tracing, .trace = settings_.trace};
    if (number > 1) order.trace.replace_extension(fmt::format("{}{}", number, order.trace.extension().string()));
    try {
        run({call.plan_}, order);
    } catch (const InputError& error) {
        // One choice of cores and window serves shapes of every size, and the launch itself is sound.
        warn(fmt::format("{} was not written: {}", order.trace.string(), error.what()));
    }
}

/// Each row is written at once, so none depends on how the process ends. The run's first row replaces the file.
void DeviceSession::add_profile_row(PlannedCall& call, Count stream, double start_us) const {
    const Timing& timing = call.timing();
    const LaunchDescription description = call.plan().launch_description();
    profile_->add([&](Count rows) {
        const std::string row = profile_row({soc(), description, timing, call.options_.static_graph,
                                             call.options_.warm_weights, rows, stream, start_us});
        if (rows == 0 || !std::filesystem::exists(settings_.profile))
            return replace_file(settings_.profile, profile_header() + row);
        append_row(settings_.profile, row);
    });
}

}  // namespace cubesim
