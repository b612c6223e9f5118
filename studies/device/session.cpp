#include "studies/device/session.hpp"

#include <cstdio>

#include "base/files/output_files.hpp"
#include "studies/device/call_log.hpp"
#include "studies/device/family_turn.hpp"
#include "studies/run/run.hpp"
#include "traces/profile_writer.hpp"

namespace cubesim {
namespace {

constexpr std::size_t most_kept_plans = 50'000;
constexpr std::size_t most_session_warnings = 100;
constexpr Count most_traces = 16;

}  // namespace

const Timing& PlannedCall::timing() {
    if (!timing_) timing_ = simulate_timing(*plan_, options_);
    return *timing_;
}

DeviceSession::DeviceSession(DeviceSettings settings, Warn warn)
    : settings_(std::move(settings)), platform_(platform_of(settings_.request)), warn_(std::move(warn)) {}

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
        if (plans_.size() >= most_kept_plans) plans_.clear();
        known = plans_.emplace(std::move(key), std::make_shared<PlannedCall>(plan, request.timing, takes_time)).first;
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
        if (!settings_.trace.empty()) trace(*call);
        call->was_launched_ = true;
    }
    if (!settings_.profile.empty()) add_profile_row(*call, stream, clock.microseconds_between({}, start));
    return clock.after(start, [call] { return call->timing().total_us(); });
}

void DeviceSession::warn(const std::string& message) {
    if (said_.size() < most_session_warnings && said_.insert(message).second) warn_(message);
}

void DeviceSession::complain(const std::string& message) {
    if (settings_.strict) throw InputError("{} (CUBESIM_STRICT makes this an error)", message);
    warn(message);
}

/// trace.json for the first shape, then trace.2.json and so on.
void DeviceSession::trace(const PlannedCall& call) {
    if (!traced_.emplace(call.plan().operator_name, call.plan().fields()).second) return;
    const Count number = ++FamilyTurn().count_for(settings_.trace);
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

/// Each row is written at once, so none depends on how the process ends. The family's first row replaces the file.
void DeviceSession::add_profile_row(PlannedCall& call, Count stream, double start_us) const {
    const Timing& timing = call.timing();
    const FamilyTurn turn;
    Count& rows = turn.count_for(settings_.profile);
    const std::string row = profile_row({soc(), call.plan().launch_description(), timing, call.options_.static_graph,
                                         call.options_.warm_weights, rows, stream, start_us});
    if (rows == 0 || !std::filesystem::exists(settings_.profile)) {
        replace_file(settings_.profile, profile_header() + row);
    } else {
        append_to_file(settings_.profile, row);
    }
    ++rows;
}

}  // namespace cubesim
