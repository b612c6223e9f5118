// The record of one simulated run.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/quantities.hpp"
#include "traces/timeline.hpp"

namespace cubesim {

/// What a cycle on the critical path was spent on.
enum class Cause : std::uint8_t { launch, scalar, hand_off, dram, l2, l1_to_l0, cube, fixpipe, vector, store };

constexpr std::array all_causes{Cause::launch,   Cause::scalar, Cause::hand_off, Cause::dram,   Cause::l2,
                                Cause::l1_to_l0, Cause::cube,   Cause::fixpipe,  Cause::vector, Cause::store};

std::string_view name_of(Cause cause);

/// A phrase for users, such as "loads from DRAM".
std::string_view meaning_of(Cause cause);

/// Time that a kernel's author can avoid. It is a part of some cause's time, and not added to it.
enum class Penalty : std::uint8_t { misaligned_rows, bank_conflicts, write_backs };

constexpr std::array all_penalties{Penalty::misaligned_rows, Penalty::bank_conflicts, Penalty::write_backs};

struct PenaltyText {
    std::string_view name;
    std::string_view meaning;
    std::string_view cure;
};

const PenaltyText& description_of(Penalty penalty);

struct CounterColumn;

/// The profiler's columns. A time is the mean over the launched cores of that kind; a 310P has only the first kind.
struct Counters {
    Count block_dim = 0;
    Count mix_block_dim = 0;  ///< vector cores launched beside the cubes
    double aicore_time_us = 0;
    double aic_total_cycles = 0;
    double mac_us = 0;
    double scalar_us = 0;
    double mte1_us = 0;
    double mte2_us = 0;
    double mte3_us = 0;
    double fixpipe_us = 0;
    double aiv_time_us = 0;
    double aiv_total_cycles = 0;
    double vec_us = 0;
    double aiv_scalar_us = 0;
    double aiv_mte2_us = 0;
    double aiv_mte3_us = 0;
    double cube_util_pct = 0;  ///< how much of the chip's core time the launch held; not MAC use

    /// A pipe's share of its core's time.
    double ratio(const CounterColumn& column) const;
};

struct CounterColumn {
    std::string_view key;     ///< in JSON, and in a table of device runs
    std::string_view column;  ///< in the profiler's files
    double Counters::* member;
    double Counters::* share_of = nullptr;  ///< for a pipe's time, the core time that its ratio refers to
};

/// In the profiler's order.
std::span<const CounterColumn> counter_columns();

/// Bytes moved by all cores together.
struct Traffic {
    Bytes dram_read = 0;
    Bytes dram_written = 0;
    Bytes l2_read = 0;  ///< everything that the cores load, hit or miss
    Bytes l2_written = 0;
    Bytes l1_written = 0;
    Bytes l0a_written = 0;
    Bytes l0b_written = 0;
    Bytes l0c_read = 0;
    Bytes ub_written = 0;  ///< by loads

    double l2_hit_rate() const { return l2_read <= dram_read ? 0 : 1 - static_cast<double>(dram_read) / l2_read; }
};

/// A layout conversion that the API launches as a task of its own.
struct ConversionTime {
    std::string name;
    double duration_us = 0;
};

struct Timing {
    double duration_us = 0;  ///< the main launch, as the profiler counts it
    Counters counters;
    Traffic traffic;
    std::string critical_core;                              ///< the one that finishes last
    std::array<double, all_causes.size()> cause_us{};       ///< its critical path; adds up to duration_us
    std::array<double, all_penalties.size()> penalty_us{};  ///< on that path
    Timeline timeline;                                      ///< empty unless asked for
    std::vector<ConversionTime> conversions;

    double time_on(Cause cause) const { return cause_us[static_cast<std::size_t>(cause)]; }
    double time_on(Penalty penalty) const { return penalty_us[static_cast<std::size_t>(penalty)]; }
    Cause bound() const;
    /// Those that take enough time to be worth a user's attention, the largest first.
    std::vector<Penalty> notable_penalties() const;
    /// With the conversions: what a stream's clock advances by.
    double total_us() const;
};

}  // namespace cubesim
