// A chip as data. What each parameter means is written once, in the table of soc_parameters.cpp.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/numbers/dtype.hpp"
#include "base/quantities.hpp"

namespace cubesim {

/// Atlas A2 and A3 share one core design.
enum class Family : std::uint8_t { atlas_a2, atlas_310p };

/// Where a parameter comes from. `chip` is the vendor's platform configuration; `cubesim calibrate` moves `fitted`
/// ones.
enum class Evidence : std::uint8_t { chip, documented, measured, assumed, fitted };

struct Soc {
    std::string name;
    std::string product;  ///< "Atlas A2"
    std::string base;     ///< the built-in SoC that a user's file builds on; for a built-in one, itself
    Family family = Family::atlas_a2;
    std::map<std::string, Evidence, std::less<>> evidence;  ///< by parameter
    std::vector<std::string> upgrade_notes;                 ///< what was done to a description of an earlier version
    Count upgraded_from = 0;                                ///< that version

    Count cube_cores = 0;
    Count vector_cores = 0;
    double clock_mhz = 0;
    Bytes l0a_bytes = 0;
    Bytes l0b_bytes = 0;
    Bytes l0c_bytes = 0;
    Bytes l1_bytes = 0;
    Bytes ub_bytes = 0;
    Bytes bias_table_bytes = 0;
    Bytes fixpipe_buffer_bytes = 0;
    Bytes l2_bytes = 0;
    Bytes l2_line_bytes = 0;
    Bytes memory_bytes = 0;
    Bytes system_workspace_bytes = 0;
    Count sum_significant_bits = 0;

    Count device_runs = 0;
    double spread_us = 0;
    double spread_pct = 0;
    double dram_peak_gb_s = 0;
    double dram_gb_s = 0;
    Cycles dram_latency = 0;
    double miss_line_ns = 0;
    double miss_path_share = 0;
    double write_back_cost = 0;
    Bytes write_buffer_bytes = 0;
    double same_address_cost = 0;
    double min_request_bytes = 0;
    double l2_read_bytes_per_cycle = 0;
    double l2_write_bytes_per_cycle = 0;
    Cycles shared_line_cycles = 0;
    Cycles load_latency = 0;
    Cycles busy_latency = 0;
    Cycles min_load_cycles = 0;
    double l1_load_bytes_per_cycle = 0;
    double nd2nz_bytes_per_cycle = 0;
    double ub_load_bytes_per_cycle = 0;
    Cycles row_cycles = 0;
    Cycles unaligned_row_cycles = 0;
    Cycles store_latency = 0;
    Cycles allocate_latency = 0;
    double store_wait_factor = 0;
    double store_bytes_per_cycle = 0;
    Cycles l0_latency = 0;
    double l0a_bytes_per_cycle = 0;
    double l0b_bytes_per_cycle = 0;
    double int4_transpose_bytes_per_cycle = 0;
    Cycles load3d_cycles = 0;
    double table_bytes_per_cycle = 0;
    Cycles mmad_latency = 0;
    Cycles fixpipe_latency = 0;
    double fixpipe_bytes_per_cycle = 0;
    double sums_per_cycle = 0;
    Cycles partial_line_cycles = 0;
    Cycles vector_latency = 0;
    Count ub_bank_groups = 0;
    Cycles two_input_repeat_cycles = 0;
    Cycles chained_repeat_cycles = 0;
    double shuffle_bytes_per_cycle = 0;
    Count queue_depth = 0;
    Cycles flag_latency = 0;
    Cycles cross_flag_latency = 0;
    Cycles issue_cycles = 0;
    Cycles vector_issue_cycles = 0;
    Cycles scalar_cycles = 0;
    Bytes scalar_cache_bytes = 0;
    double static_scalar_share = 0;
    double mailbox_us = 0;
    double launch_us = 0;
    double core_launch_us = 0;
    Cycles code_latency = 0;
    double code_line_ns = 0;
    Cycles first_access_latency = 0;
    double static_start_share = 0;
    double direct_start_factor = 0;
    double quantizer_start_instructions = 0;

    Evidence evidence_of(std::string_view parameter) const {
        const auto known = evidence.find(parameter);
        return known == evidence.end() ? Evidence::assumed : known->second;
    }
    Cycles cycles_in_us(double us) const { return us * clock_mhz; }
    Cycles cycles_in_ns(double ns) const { return cycles_in_us(ns / 1e3); }
    double dram_bytes_per_cycle() const { return dram_gb_s * 1e3 / clock_mhz; }
    bool is_310p() const { return family == Family::atlas_310p; }
    double peak_tops() const { return 2.0 * macs_per_cycle(DType::int8) * cube_cores * clock_mhz / 1e6; }
};

constexpr std::string_view default_soc_name = "Ascend910B3";

std::vector<std::string> builtin_soc_names();

/// By its name, in any letter case and with or without "Ascend". Throws InputError.
Soc builtin_soc(std::string_view name);

/// A built-in name, or the path of a description. Throws InputError.
Soc load_soc(std::string_view name_or_path);

/// `origin` names the text in an InputError.
Soc parse_soc(std::string_view toml, std::string_view origin);

/// A complete, commented description that parse_soc reads back.
std::string describe_soc(const Soc& soc);

}  // namespace cubesim
