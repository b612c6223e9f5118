// How far a simulated time can be trusted. docs/reference/accuracy.md has the measurements behind this.
#pragma once

#include "base/json.hpp"
#include "kernels/plan.hpp"
#include "sim/options.hpp"
#include "traces/timing.hpp"

namespace cubesim {

/// What no device measurement supports in this plan's time, a sentence each.
std::vector<std::string> timing_caveats(const Plan& plan, const Traffic& traffic);

/// Meant to hold the device's time nine times in ten.
struct Interval {
    double low_us = 0;
    double high_us = 0;

    bool holds(double us) const { return low_us <= us && us <= high_us; }

    /// Launches on one device err in the same direction, so their ends add up.
    Interval operator+(const Interval& other) const { return {low_us + other.low_us, high_us + other.high_us}; }
    Interval operator*(double launches) const { return {low_us * launches, high_us * launches}; }
};

/// Around timing.duration_us.
Interval interval_of(const Plan& plan, const Timing& timing);

/// Around timing.total_us().
Interval total_interval_of(const Plan& plan, const Timing& timing);

/// By how much the difference between two times on one chip may be off, nine times in ten. A smaller gain is noise.
double error_of_difference_us(const Plan& one, const Timing& its, const Plan& other, const Timing& others);

/// "55.9 us (50 to 62)"
std::string time_text(double us, const Interval& interval);

/// As [low, high], in a document and between workers.
template <class AnyJson>
void to_json(AnyJson& json, const Interval& interval) {
    json = AnyJson::array({interval.low_us, interval.high_us});
}

template <class AnyJson>
void from_json(const AnyJson& json, Interval& interval) {
    json.at(0).get_to(interval.low_us);
    json.at(1).get_to(interval.high_us);
}

}  // namespace cubesim
