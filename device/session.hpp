// Launches under one choice of settings: their plans, their times, and the log, traces and profile that were asked
// for. Nothing is simulated for time until a time, a trace or a profile needs it.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "device/clock.hpp"
#include "device/handles.hpp"
#include "device/history.hpp"
#include "device/run_output.hpp"
#include "device/settings.hpp"
#include "traces/timing.hpp"

namespace cubesim::device {

/// A plan that is simulated at most once for each Warmth, however often it is launched.
struct PlannedCall {
    SharedPlan plan;
    TimingOptions options;
    bool takes_time = false;
    Bytes bytes = 0;                     ///< roughly what keeping it costs
    std::optional<Footprint> footprint;  ///< from its first launch on
    std::map<Warmth, Timing> known_timings;

    TimingOptions options_with(Warmth warmth) const;
    const Timing& timing(Warmth warmth);
};

struct ProfileRows {
    std::string text;
    Count count = 0;
};

/// While it has a value, every launch of the process adds its row to it. Needs the RuntimeLock.
std::optional<ProfileRows>& collected_profile();

/// Its const members may be called outside a RuntimeLock.
class Session {
public:
    using Warn = void (*)(const std::string& message);

    /// Throws InputError.
    Session(Settings chosen, Warn warn);

    const Soc& soc() const { return settings.platform.soc; }

    /// The mode of a new stream, where the program may have chosen one.
    OverflowMode overflow_mode(std::optional<OverflowMode> chosen = std::nullopt) const;

    /// Validates and tiles a call the first time that it is made, and warns and logs each time. Throws InputError.
    std::shared_ptr<PlannedCall> plan(const Operator& op, const Call& call);

    /// As Plan::compute, with warnings about the inputs' values.
    void compute(const Plan& plan, const Tensors& tensors, OverflowMode overflow) const;

    /// Returns when a launch that begins at `start` ends. It is checked, traced and profiled as the settings ask.
    Instant launch(const std::shared_ptr<PlannedCall>& call, const Tensors& tensors, History& history, Clock& clock,
                   const Instant& start, Count stream);

    /// About a mistake that a device lets through: a warning, or in strict mode an InputError.
    void complain(const std::string& message) const;

    const Settings settings;
    const Warn warn;

private:
    void trace(const Plan& plan, const TimingOptions& options);
    void add_profile_row(PlannedCall& call, Warmth warmth, Count stream, double start_us) const;

    Handle id_ = new_handle();
    std::set<std::pair<std::string_view, Values>> traced_;
    std::optional<RunOutput> traces_;
    std::optional<RunOutput> profile_;
};

}  // namespace cubesim::device
