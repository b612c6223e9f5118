#include "model/chip/soc_upgrade.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.hpp"
#include "model/chip/soc_parameters.hpp"

namespace cubesim {
namespace {

/// How a file's old value differs from the one that its release shipped.
struct OldValue {
    double given;
    double shipped;
};

/// The new parameter departs from its default as far as the old one did.
double in_proportion(OldValue old, double shipped_now, const Soc& /*soc*/) {
    return old.shipped > 0 ? shipped_now * (old.given / old.shipped) : old.given;
}

struct ChangedParameter {
    Count version;
    std::string_view key;
    std::string_view successor;  ///< empty if there is none
    double shipped_for_a2;
    double shipped_for_310p;
    double (*convert)(OldValue old, double shipped_now, const Soc& soc) = in_proportion;
    std::string_view reason;  ///< for a name that is retired
};

double line_time_from_rate(OldValue old, double shipped_now, const Soc& soc) {
    const double ns_at_one_byte_a_cycle = 1e3 * soc.l2_line_bytes / soc.clock_mhz;
    return shipped_now + ns_at_one_byte_a_cycle * (1 / old.given - 1 / old.shipped);
}

/// An ordinary start-up on all cores takes about this long.
constexpr double whole_start_up_us = 12;

double share_from_time(OldValue old, double shipped_now, const Soc& /*soc*/) {
    return shipped_now + (old.given - old.shipped) / whole_start_up_us;
}

/// Each row goes straight to today's parameter, so a value is never converted twice. A parameter that was split has
/// several.
constexpr std::array changed_parameters{
    ChangedParameter{1, "miss_bytes_per_cycle", "miss_line_ns", 80.94, 114, line_time_from_rate,
                     "a core's misses are limited by requests, not by bytes"},
    ChangedParameter{1, "strip_cycles", "", 0, 0, nullptr, "load_latency and miss_line_ns now account for that time"},
    ChangedParameter{1, "block_setup_cycles", "scalar_cycles", 2692, 2600, in_proportion,
                     "kernels now state how long their scalar work is"},
    ChangedParameter{1, "setup_us", "code_line_ns", 5.942, 3.5, in_proportion,
                     "start-up is now the time that the cores take to fetch their code"},
    ChangedParameter{1, "static_setup_us", "static_start_share", 0.25, 2.2, share_from_time,
                     "a compiled kernel now pays a share of the usual start-up"},
    ChangedParameter{1, "row_cycles", "row_cycles", 4.982, 0},
    ChangedParameter{1, "unaligned_row_cycles", "unaligned_row_cycles", 8.523, 0},
    ChangedParameter{1, "l2_read_bytes_per_cycle", "l2_read_bytes_per_cycle", 2115, 912},
    ChangedParameter{1, "store_latency", "store_latency", 150, 150},
    ChangedParameter{2, "row_cycles", "row_cycles", 2.67, 0},
    ChangedParameter{2, "unaligned_row_cycles", "unaligned_row_cycles", 7.699, 0},
    ChangedParameter{2, "l2_read_bytes_per_cycle", "l2_read_bytes_per_cycle", 2700, 912},
    ChangedParameter{2, "store_latency", "store_latency", 150, 150},
    ChangedParameter{2, "load_latency", "load_latency", 384.5, 187},
    ChangedParameter{2, "load_latency", "busy_latency", 384.5, 187},
    ChangedParameter{2, "code_line_ns", "code_line_ns", 23.57, 25},
};

void apply_change(const ChangedParameter& changed, double value, Evidence evidence, const Soc& base, Soc& soc) {
    if (!std::isfinite(value) || value < 0)
        throw InputError("{} must be a number from 0 up, not {}", changed.key, value);
    if (changed.successor.empty()) return soc.upgrade_notes.push_back(fmt::format("{} is dropped", changed.key));
    const Parameter& parameter = parameter_named(changed.successor);
    const OldValue old{value, base.is_310p() ? changed.shipped_for_310p : changed.shipped_for_a2};
    const double converted =
        std::clamp(changed.convert(old, parameter.of(base), base), parameter.lowest, parameter.highest);
    set_parameter(soc, parameter.key, converted);
    // What the file only repeats of its release says nothing about the evidence for today's value.
    if (old.given != old.shipped) soc.evidence[std::string(parameter.key)] = evidence;
    if (parameter.key != changed.key || converted != value)
        soc.upgrade_notes.push_back(
            fmt::format("{} = {} became {} = {:.4g}", changed.key, value, parameter.key, converted));
}

}  // namespace

bool upgrade_parameter(Soc& soc, const Soc& base, std::string_view key, double value, Evidence evidence) {
    bool has_changed = false;
    for (const ChangedParameter& changed : changed_parameters) {
        if (changed.version != soc.upgraded_from || changed.key != key) continue;
        apply_change(changed, value, evidence, base, soc);
        has_changed = true;
    }
    return has_changed;
}

void refuse_retired_parameter(std::string_view key) {
    const auto* changed = std::ranges::find(changed_parameters, key, &ChangedParameter::key);
    if (changed == changed_parameters.end()) return;
    if (changed->successor.empty()) throw InputError("{} is retired: {}", key, changed->reason);
    throw InputError("{} is replaced by {}: {}", key, changed->successor, changed->reason);
}

}  // namespace cubesim
