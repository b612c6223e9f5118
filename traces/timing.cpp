#include "traces/timing.hpp"

#include <algorithm>
#include <functional>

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

constexpr std::array<PenaltyText, all_penalties.size()> penalty_texts{{
    {"misaligned_rows", "misaligned rows in global memory",
     "make each row's pitch and each tile's width a multiple of 512 bytes, or store the matrix as NZ"},
    {"bank_conflicts", "bank conflicts in UB",
     "place an instruction's two inputs an odd multiple of 256 bytes apart, and its result in another 64 KiB of "
     "UB than theirs; make block pitches an odd number of blocks"},
    {"write_backs", "write-backs from L2 to DRAM",
     "write fewer bytes: narrow the output, fuse its reader, or reuse a small workspace"},
}};

/// Of the duration.
constexpr double min_notable_share = 0.02;

constexpr std::array counter_column_table{
    CounterColumn{"aicore_time_us", "aicore_time(us)", &Counters::aicore_time_us},
    CounterColumn{"aic_total_cycles", "aic_total_cycles", &Counters::aic_total_cycles},
    CounterColumn{"mac_us", "aic_mac_time(us)", &Counters::mac_us, &Counters::aicore_time_us},
    CounterColumn{"scalar_us", "aic_scalar_time(us)", &Counters::scalar_us, &Counters::aicore_time_us},
    CounterColumn{"mte1_us", "aic_mte1_time(us)", &Counters::mte1_us, &Counters::aicore_time_us},
    CounterColumn{"mte2_us", "aic_mte2_time(us)", &Counters::mte2_us, &Counters::aicore_time_us},
    CounterColumn{"mte3_us", "aic_mte3_time(us)", &Counters::mte3_us, &Counters::aicore_time_us},
    CounterColumn{"fixpipe_us", "aic_fixpipe_time(us)", &Counters::fixpipe_us, &Counters::aicore_time_us},
    CounterColumn{"aiv_time_us", "aiv_time(us)", &Counters::aiv_time_us},
    CounterColumn{"aiv_total_cycles", "aiv_total_cycles", &Counters::aiv_total_cycles},
    CounterColumn{"vec_us", "aiv_vec_time(us)", &Counters::vec_us, &Counters::aiv_time_us},
    CounterColumn{"aiv_scalar_us", "aiv_scalar_time(us)", &Counters::aiv_scalar_us, &Counters::aiv_time_us},
    CounterColumn{"aiv_mte2_us", "aiv_mte2_time(us)", &Counters::aiv_mte2_us, &Counters::aiv_time_us},
    CounterColumn{"aiv_mte3_us", "aiv_mte3_time(us)", &Counters::aiv_mte3_us, &Counters::aiv_time_us},
    CounterColumn{"cube_util_pct", "cube_utilization(%)", &Counters::cube_util_pct},
};

}  // namespace

std::span<const CounterColumn> counter_columns() { return counter_column_table; }

double Counters::ratio(const CounterColumn& column) const {
    // A unified core's vector unit has no core time of its own, and a launch on vector cores has none for the cube.
    const double own_time = this->*column.share_of;
    const double core_time = own_time > 0 ? own_time : aicore_time_us;
    return core_time > 0 ? this->*column.member / core_time : 0;
}

std::string_view name_of(Cause cause) { return cause_texts.at(static_cast<std::size_t>(cause)).name; }
std::string_view meaning_of(Cause cause) { return cause_texts.at(static_cast<std::size_t>(cause)).meaning; }

const PenaltyText& description_of(Penalty penalty) { return penalty_texts.at(static_cast<std::size_t>(penalty)); }

std::vector<Penalty> Timing::notable_penalties() const {
    std::vector<Penalty> notable(all_penalties.begin(), all_penalties.end());
    std::erase_if(notable, [this](Penalty penalty) { return time_on(penalty) <= min_notable_share * duration_us; });
    std::ranges::sort(notable, std::greater<>(), [this](Penalty penalty) { return time_on(penalty); });
    return notable;
}

Cause Timing::bound() const {
    return std::ranges::max(all_causes, {}, [this](Cause cause) { return time_on(cause); });
}

double Timing::total_us() const {
    double total = duration_us;
    for (const ConversionTime& conversion : conversions) total += conversion.duration_us;
    return total;
}

}  // namespace cubesim
