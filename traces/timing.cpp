#include "traces/timing.hpp"

#include <algorithm>

namespace cubesim {
namespace {

struct CauseText {
    std::string_view name;
    std::string_view meaning;
};

constexpr std::array<CauseText, all_causes.size()> cause_texts{{
    {"launch", "launch and kernel set-up"},
    {"scalar", "scalar work between instructions"},
    {"hand_off", "messages between cube and vector cores"},
    {"dram", "loads from DRAM"},
    {"l2", "loads from L2"},
    {"l1_to_l0", "loads from L1 into L0"},
    {"cube", "the cube's arithmetic"},
    {"fixpipe", "writing sums out of L0C"},
    {"vector", "vector arithmetic"},
    {"store", "stores from UB"},
}};

}  // namespace

std::string_view name_of(Cause cause) { return cause_texts.at(static_cast<std::size_t>(cause)).name; }
std::string_view meaning_of(Cause cause) { return cause_texts.at(static_cast<std::size_t>(cause)).meaning; }

Cause Timing::bound() const {
    return std::ranges::max(all_causes, {}, [this](Cause cause) { return time_on(cause); });
}

double Timing::total_us() const {
    double total = duration_us;
    for (const ConversionTime& conversion : conversions) total += conversion.duration_us;
    return total;
}

}  // namespace cubesim
