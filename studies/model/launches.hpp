// The int8 launches of one step on one rank.
#pragma once

#include "base/host/workers.hpp"
#include "studies/model/inventory.hpp"
#include "studies/model/remedy.hpp"
#include "studies/model/routing.hpp"
#include "studies/model/serving.hpp"
#include "studies/run/confidence.hpp"

namespace cubesim {

struct LaunchTime {
    double duration_us = 0;  ///< with any conversions that the API adds; 0 if it was not timed
    Interval interval;
    std::string kernel;
    std::string bound;
    std::vector<std::string> caveats;
    std::vector<std::string> warnings;
    std::string error;  ///< why the launch cannot run, or cannot be timed
};

/// A call on one of the chips that are compared.
using PlacedCall = std::pair<const Platform*, LaunchCall>;

/// Plans each call, and simulates it if there are `timing` options. A refusal becomes that call's `error`.
std::vector<LaunchTime> time_launches(const std::vector<PlacedCall>& calls, const std::optional<TimingOptions>& timing,
                                      const Workers& workers);

struct ModelLaunch {
    std::string name;  ///< of the projection, which its quantize shares
    std::string scheme;
    LaunchCall call;
    Elements m = 0;
    Elements k = 0;
    std::optional<Elements> n;  ///< none for a quantize
    Shape group_sizes;          ///< empty unless it is grouped
    Count count = 0;            ///< in a step
    std::string stands_in_for;  ///< the kernel that does this work on a device, if that is not modelled
    LaunchTime time;
    Remedy remedy;

    bool has_remedy() const { return remedy.kind != Remedy::Kind::none; }
};

/// Launches that make the same call on the same chip, in whichever step or deployment.
using LaunchesByCall = std::map<PlacedCall, std::vector<ModelLaunch*>>;

struct StepRows {
    Elements tokens = 0;
    bool is_decode = false;
    std::optional<RoutedRows> routed;  ///< needed if the model has routed experts
};

/// Times are left empty, but for launches that cannot have one.
std::vector<ModelLaunch> launches_of(const Inventory& inventory, const StepRows& rows, const Serving& serving,
                                     const Platform& platform);

}  // namespace cubesim
