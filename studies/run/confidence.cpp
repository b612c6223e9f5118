#include "studies/run/confidence.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace cubesim {
namespace {

// No device run measures these three, so they are judgements.
constexpr double unmeasured_chip_pct = 5;
constexpr double unmeasured_feature_pct = 5;
constexpr double foreign_tiling_pct = 8;

/// Layout conversions follow a schedule of ours.
constexpr double conversion_spread = 0.5;

/// However wide the spread, a device is taken to be at most so many times faster.
constexpr double max_speed_up = 3;

/// The part of the widening that belongs to this plan's kernel and tiling, and not to its chip or its kind of call.
double own_widening_pct(const Plan& plan, const Timing& timing) {
    return (plan.summary().vendors ? 0 : foreign_tiling_pct) +
           (plan.unmeasured(timing.traffic.dram_read).empty() ? 0 : unmeasured_feature_pct);
}

double shared_spread_pct(const Plan& plan) {
    return plan.soc.spread_pct + plan.accuracy_class().widening_pct +
           (plan.soc.device_runs == 0 ? unmeasured_chip_pct : 0);
}

}  // namespace

std::vector<std::string> timing_caveats(const Plan& plan, const Traffic& traffic) {
    std::vector<std::string> caveats = plan.unmeasured(traffic.dram_read);
    if (plan.soc.device_runs == 0)
        caveats.insert(caveats.begin(), fmt::format("{}: its figures are those of its family", plan.soc.name));
    if (const Summary summary = plan.summary(); !summary.vendors && !summary.pieces.empty())
        caveats.emplace_back("a tiling that is not the vendor's, so its interval is wider");
    for (std::string& caveat : caveats) caveat.insert(0, "no device measurement covers ");
    if (!plan.soc.upgrade_notes.empty()) {
        caveats.push_back(fmt::format(
            "the SoC file has version {}, so {}. Its other figures are kept, though they were chosen for an "
            "earlier timing model: calibrate again if you can",
            plan.soc.upgraded_from, fmt::join(plan.soc.upgrade_notes, "; ")));
    }
    return caveats;
}

/// Start-up varies by some microseconds whatever the size, and the rest in proportion.
Interval interval_of(const Plan& plan, const Timing& timing) {
    const double us = timing.duration_us;
    const double spread_us = plan.soc.spread_us + us * (shared_spread_pct(plan) + own_widening_pct(plan, timing)) / 100;
    return {std::max(us - spread_us, us / max_speed_up), us + spread_us};
}

Interval total_interval_of(const Plan& plan, const Timing& timing) {
    const double conversions_us = timing.total_us() - timing.duration_us;
    return interval_of(plan, timing) + Interval{1 - conversion_spread, 1 + conversion_spread} * conversions_us;
}

/// What both times get wrong alike cancels, except on the difference itself. Half of the chip's spread is taken to
/// differ from shape to shape, and start-up differs as far as the numbers of cores do.
double error_of_difference_us(const Plan& one, const Timing& its, const Plan& other, const Timing& others) {
    const auto own_us = [](const Plan& plan, const Timing& timing) {
        return timing.duration_us * (plan.soc.spread_pct / 2 + own_widening_pct(plan, timing)) / 100;
    };
    const auto cores = [](const Timing& timing) { return timing.counters.block_dim + timing.counters.mix_block_dim; };
    const double start_up_us =
        one.soc.spread_us * std::abs(cores(its) - cores(others)) / std::max({cores(its), cores(others), Count{1}});
    const double shared_us = std::abs(its.duration_us - others.duration_us) * shared_spread_pct(one) / 100;
    return std::hypot(std::hypot(own_us(one, its), own_us(other, others)), start_up_us, shared_us);
}

/// The ends are rounded outwards: to whole microseconds, or below ten to tenths.
std::string time_text(double us, const Interval& interval) {
    const int decimals = us < 10 ? 1 : 0;
    const double steps = us < 10 ? 10 : 1;
    return fmt::format("{:.1f} us ({:.{}f} to {:.{}f})", us, std::floor(interval.low_us * steps) / steps, decimals,
                       std::ceil(interval.high_us * steps) / steps, decimals);
}

}  // namespace cubesim
