#include "studies/model/launch_time.hpp"

#include "base/host/packed.hpp"
#include "studies/run/planning.hpp"

namespace cubesim {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LaunchTime, duration_us, interval, kernel, bound, caveats, warnings, error)

std::vector<LaunchTime> time_launches(const std::vector<PlacedCall>& calls, const std::optional<TimingOptions>& timing,
                                      const Workers& workers) {
    return map_packed(workers, calls, [&](const PlacedCall& placed) -> LaunchTime {
        try {
            const SharedPlan plan = placed.second.plan(*placed.first);
            LaunchTime time{.kernel = std::string(plan->summary().kernel), .warnings = LoadedPlan{plan}.warnings()};
            if (!timing) return time;
            const Timing simulated = simulate_timing(*plan, *timing);
            time.duration_us = simulated.total_us();
            time.interval = total_interval_of(*plan, simulated);
            time.bound = name_of(simulated.bound());
            time.caveats = timing_caveats(*plan, simulated.traffic);
            return time;
        } catch (const InputError& error) {
            return {.error = error.what()};
        }
    });
}

}  // namespace cubesim
