#include "model/chip/soc_upgrade.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.hpp"
#include "model/chip/soc_figures.hpp"

namespace cubesim {
namespace {

/// How a file's old value differs from the one that version 1 shipped.
struct OldValue {
    double given;
    double shipped;
};

struct ChangedFigure {
    std::string_view key;
    std::string_view successor;  ///< empty if there is none
    std::string_view reason;
    double shipped_for_a2;
    double shipped_for_310p;
    double (*convert)(OldValue old, double shipped_now, const Soc& soc);
};

/// The new figure departs from its default as far as the old one did.
double in_proportion(OldValue old, double shipped_now, const Soc& /*soc*/) {
    return old.shipped > 0 ? shipped_now * old.given / old.shipped : old.given;
}

double line_time_from_rate(OldValue old, double shipped_now, const Soc& soc) {
    const double ns_at_one_byte_a_cycle = 1e3 * soc.l2_line_bytes / soc.clock_mhz;
    return shipped_now + ns_at_one_byte_a_cycle * (1 / old.given - 1 / old.shipped);
}

/// An ordinary start-up on all cores takes about this long.
constexpr double whole_start_up_us = 12;

double share_from_time(OldValue old, double shipped_now, const Soc& /*soc*/) {
    return shipped_now + (old.given - old.shipped) / whole_start_up_us;
}

constexpr std::array changed_figures{
    ChangedFigure{"miss_bytes_per_cycle", "miss_line_ns", "a core's misses are limited by requests, not by bytes",
                  80.94, 114, line_time_from_rate},
    ChangedFigure{"row_cycles", "row_cycles", "it no longer includes the time of a miss", 4.982, 0, in_proportion},
    ChangedFigure{"strip_cycles", "", "load_latency and miss_line_ns now account for that time", 0, 0, nullptr},
    ChangedFigure{"block_setup_cycles", "scalar_cycles", "kernels now state how long their scalar work is", 2692, 2600,
                  in_proportion},
    ChangedFigure{"setup_us", "code_line_ns", "start-up is now the time that the cores take to fetch their code", 5.942,
                  3.5, in_proportion},
    ChangedFigure{"static_setup_us", "static_start_share", "a compiled kernel now pays a share of the usual start-up",
                  0.25, 2.2, share_from_time},
};

}  // namespace

bool upgrade_figure(Soc& soc, const Soc& base, std::string_view key, double value, Evidence evidence) {
    const auto* changed = std::ranges::find(changed_figures, key, &ChangedFigure::key);
    if (changed == changed_figures.end()) return false;
    if (!std::isfinite(value) || value < 0) throw InputError("{} must be a number from 0 up, not {}", key, value);
    if (changed->successor.empty()) {
        soc.upgrade_notes.push_back(fmt::format("{} is dropped", key));
        return true;
    }
    const Figure& figure = figure_named(changed->successor);
    const OldValue old{value, base.is_310p() ? changed->shipped_for_310p : changed->shipped_for_a2};
    const double converted = std::clamp(changed->convert(old, figure.of(base), base), figure.lowest, figure.highest);
    set_figure(soc, figure.key, converted);
    soc.evidence[std::string(figure.key)] = evidence;
    soc.upgrade_notes.push_back(fmt::format("{} = {} became {} = {:.4g}", key, value, figure.key, converted));
    return true;
}

void refuse_retired_figure(std::string_view key) {
    const auto* changed = std::ranges::find(changed_figures, key, &ChangedFigure::key);
    if (changed == changed_figures.end()) return;
    if (changed->successor.empty()) throw InputError("{} is retired: {}", key, changed->reason);
    throw InputError("{} is replaced by {}: {}", key, changed->successor, changed->reason);
}

}  // namespace cubesim
