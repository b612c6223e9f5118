// A program's launches on a simulated device, from C or from PyTorch: their plans, their times, and the log, traces
// and profile that were asked for. Nothing is simulated for time until a time, a trace or a profile needs it.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "studies/device/clock.hpp"
#include "studies/device/run_output.hpp"
#include "studies/device/settings.hpp"
#include "traces/timing.hpp"

namespace cubesim {

/// A plan that is simulated at most once, however often it is launched.
class PlannedCall {
public:
    PlannedCall(SharedPlan plan, const TimingOptions& options, bool takes_time, Bytes bytes)
        : plan_(std::move(plan)), options_(options), takes_time_(takes_time), bytes_(bytes) {}

    const Plan& plan() const { return *plan_; }
    const SharedPlan& shared_plan() const { return plan_; }
    const Timing& timing();

private:
    friend class DeviceSession;

    SharedPlan plan_;
    TimingOptions options_;
    bool takes_time_;
    Bytes bytes_;  ///< roughly what keeping it costs
    bool was_launched_ = false;
    std::optional<Timing> timing_;
};

/// For one thread at a time.
class DeviceSession {
public:
    using Warn = std::function<void(const std::string& message)>;

    /// Throws InputError.
    DeviceSession(DeviceSettings settings, Warn warn);

    const Platform& platform() const { return platform_; }
    const Soc& soc() const { return platform_.soc; }

    /// The mode of a new stream, where the program may have chosen one.
    OverflowMode overflow_mode(std::optional<OverflowMode> chosen = std::nullopt) const;

    /// Validates and tiles a call the first time that it is made, and warns and logs each time. Throws InputError.
    std::shared_ptr<PlannedCall> plan(const Operator& op, const Call& call);

    /// As Plan::compute, with warnings about the inputs' values.
    void compute(const Plan& plan, const Tensors& tensors, OverflowMode overflow);

    /// Returns when a launch that begins at `start` ends. It is checked, traced and profiled as the settings ask.
    Instant launch(const std::shared_ptr<PlannedCall>& call, DeviceClock& clock, const Instant& start, Count stream);

    void warn(const std::string& message) { warn_(message); }
    /// About a mistake that a device lets through: a warning, or in strict mode an InputError.
    void complain(const std::string& message);

private:
    void trace(const PlannedCall& call);
    void add_profile_row(PlannedCall& call, Count stream, double start_us) const;

    DeviceSettings settings_;
    Platform platform_;
    Warn warn_;
    std::map<std::pair<std::string_view, Call>, std::shared_ptr<PlannedCall>> plans_;
    Bytes plan_bytes_ = 0;
    std::set<std::pair<std::string_view, Values>> traced_;
    std::optional<RunOutput> traces_;
    std::optional<RunOutput> profile_;
};

}  // namespace cubesim
