#include "model/chip/soc_parameters.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/chip/soc_upgrade.hpp"

namespace cubesim {
namespace {

// The key in a file is the member's name.
#define PARAMETER(member, lowest, highest, meaning) \
    Parameter { #member, &Soc::member, lowest, highest, meaning }

const std::array parameter_table{
    PARAMETER(cube_cores, 1, 256, "cube cores; on the 310P, AI cores"),
    PARAMETER(vector_cores, 0, 512, "vector cores paired with them"),
    PARAMETER(clock_mhz, 10, 1e5, "core clock"),
    PARAMETER(l0a_bytes, 64 * kib, 1 * mib, "left operand buffer"),
    PARAMETER(l0b_bytes, 64 * kib, 1 * mib, "right operand buffer"),
    PARAMETER(l0c_bytes, 128 * kib, 4 * mib, "accumulator buffer"),
    PARAMETER(l1_bytes, 256 * kib, 16 * mib, "staging buffer of the cube"),
    PARAMETER(ub_bytes, 128 * kib, 4 * mib, "unified buffer of the vector unit"),
    PARAMETER(bias_table_bytes, 0, 64 * kib, "int32 biases that start a sum"),
    PARAMETER(fixpipe_buffer_bytes, 0, 64 * kib, "scale words that the fixpipe reads"),
    PARAMETER(l2_bytes, 1 * mib, 16384 * mib, "shared cache"),
    PARAMETER(l2_line_bytes, 32, 4096, "its line"),
    PARAMETER(memory_bytes, 1 * mib, 1e13, "device memory"),
    PARAMETER(system_workspace_bytes, 0, 1024 * mib, "workspace that every call asks for"),
    PARAMETER(sum_significant_bits, 8, 32, "bits of a sum that survive when a 310P applies a scale word; 32 keeps all"),
    PARAMETER(device_runs, 0, 1e9, "measured shapes of this very part behind the fitted figures"),
    PARAMETER(spread_us, 0, 1e6, "nine device times in ten lie within this, plus spread_pct, of the simulated one"),
    PARAMETER(spread_pct, 0, 1e4, "the part of that interval that grows with the time"),
    PARAMETER(dram_peak_gb_s, 1, 1e6, "nominal DRAM bandwidth; for comparison, and the most that calibration gives"),
    PARAMETER(dram_gb_s, 1, 1e6, "DRAM bandwidth that all cores reach together"),
    PARAMETER(dram_latency, 0, 1e5, "cycles that a miss adds to a load"),
    PARAMETER(miss_line_ns, 0, 1e3, "least time that one core takes for each line that it has to get from DRAM"),
    PARAMETER(miss_path_share, 0, 1, "the share of its time in DRAM for which a miss holds up the hits behind it"),
    PARAMETER(write_back_cost, 0, 100, "how much longer DRAM takes to write a byte back than to read one"),
    PARAMETER(write_buffer_bytes, 0, 16384 * mib,
              "write-backs that may be overdue before stores have to wait for them"),
    PARAMETER(same_address_cost, 1, 100, "how much longer DRAM takes over a line that several cores read past L2"),
    PARAMETER(min_request_bytes, 0, 4096, "what the shortest request of a load weighs on the path from L2 and DRAM"),
    PARAMETER(l2_read_bytes_per_cycle, 1, 1e6, "what all cores together can read from L2, if none misses"),
    PARAMETER(l2_write_bytes_per_cycle, 1, 1e6, "and write to it"),
    PARAMETER(shared_line_cycles, 0, 1e3, "for which one reader holds a line against the others"),
    PARAMETER(load_latency, 0, 1e5, "cycles from L2 to a core, on an idle chip"),
    PARAMETER(busy_latency, 0, 1e5, "more in a launch that fills the chip, and a share of that in a smaller one"),
    PARAMETER(min_load_cycles, 0, 1e3, "for which even the shortest load keeps its pipe busy"),
    PARAMETER(l1_load_bytes_per_cycle, 1, 4096, "plain copies into L1"),
    PARAMETER(nd2nz_bytes_per_cycle, 1, 4096, "copies into L1 that make NZ on the way"),
    PARAMETER(ub_load_bytes_per_cycle, 1, 4096, "copies into UB"),
    PARAMETER(row_cycles, 0, 1e3, "least time for each request of an ND2NZ, of which a row makes one or more"),
    PARAMETER(unaligned_row_cycles, 0, 1e3, "more for each request if the pitch is no multiple of 128 bytes"),
    PARAMETER(store_latency, 0, 1e5, "cycles from UB to L2"),
    PARAMETER(allocate_latency, 0, 1e5, "more if L2 has to find a place for the lines"),
    PARAMETER(store_wait_factor, 0, 100, "a store among queued loads takes at most this many times its core's share"),
    PARAMETER(store_bytes_per_cycle, 1, 4096, "copies out of UB and L1"),
    PARAMETER(l0_latency, 0, 1e4, "cycles from L1 to L0"),
    PARAMETER(l0a_bytes_per_cycle, 1, 4096, "loads into L0A"),
    PARAMETER(l0b_bytes_per_cycle, 1, 4096, "loads into L0B"),
    PARAMETER(int4_transpose_bytes_per_cycle, 1, 4096, "loads into L0B that transpose int4"),
    PARAMETER(load3d_cycles, 0, 1e3, "more for each LOAD3D, which has to be set up"),
    PARAMETER(table_bytes_per_cycle, 1, 4096, "loads into the bias table and the fixpipe buffer"),
    PARAMETER(mmad_latency, 0, 1e4, "cycles after an MMAD's last fractal; hidden while MMADs are queued"),
    PARAMETER(fixpipe_latency, 0, 1e5, "cycles from L0C to L2"),
    PARAMETER(fixpipe_bytes_per_cycle, 1, 4096, "what the fixpipe writes"),
    PARAMETER(sums_per_cycle, 1, 4096, "sums that can leave L0C"),
    PARAMETER(partial_line_cycles, 0, 1e3,
              "more for each part of a line when a row of the fixpipe's output straddles two"),
    PARAMETER(vector_latency, 0, 1e4, "cycles after a vector instruction's last repeat"),
    PARAMETER(ub_bank_groups, 0, 64,
              "of UB; each gives and takes one block a cycle. With 0, two inputs always conflict"),
    PARAMETER(two_input_repeat_cycles, 0.1, 100,
              "for a repeat that needs a bank twice; without a conflict it takes one"),
    PARAMETER(chained_repeat_cycles, 0.1, 100, "for a repeat that needs the result of the one before"),
    PARAMETER(shuffle_bytes_per_cycle, 1, 256, "what the vector unit moves when it reorders blocks or bytes"),
    PARAMETER(queue_depth, 1, 64, "instructions that a pipe holds; a full queue stops issue"),
    PARAMETER(flag_latency, 0, 1e4, "cycles from a SET to its WAIT within a core"),
    PARAMETER(cross_flag_latency, 0, 1e5, "and from one core to another"),
    PARAMETER(issue_cycles, 0, 1e3, "scalar time for each instruction of the cube's loop"),
    PARAMETER(vector_issue_cycles, 0, 1e3, "scalar time for each vector instruction"),
    PARAMETER(scalar_cycles, 0, 1e3, "for each instruction of a kernel's own scalar work"),
    PARAMETER(scalar_cache_bytes, 0, 1 * mib, "the scalar unit's cache of global memory"),
    PARAMETER(static_scalar_share, 0, 1, "what is left of that work when the tiling is compiled in"),
    PARAMETER(mailbox_us, 0, 1e3, "for a cube core to take a request from its vector core"),
    PARAMETER(launch_us, 0, 1e3, "dispatch and completion of a task"),
    PARAMETER(core_launch_us, 0, 1e3, "more for each cube core that it uses, or for each pair of vector cores"),
    PARAMETER(code_latency, 0, 1e5, "cycles from L2 to a core for a line of cold code"),
    PARAMETER(code_line_ns, 0, 1e4, "for which one core's fetch of such a line keeps the others waiting"),
    PARAMETER(first_access_latency, 0, 1e5, "cycles that a core which starts cold waits for its arguments"),
    PARAMETER(static_start_share, 0, 1, "what is left of the start-up code when the tiling is compiled in"),
    PARAMETER(direct_start_factor, 0, 100, "how much more start-up code a vendor's matmul has if no vector core helps"),
    PARAMETER(quantizer_start_instructions, 0, 1e6, "the start-up code of the vendor's quantizers"),
};

#undef PARAMETER

}  // namespace

double Parameter::of(const Soc& soc) const {
    return std::visit([&](auto pointer) { return static_cast<double>(soc.*pointer); }, member);
}

std::span<const Parameter> soc_parameters() { return parameter_table; }

std::string_view name_of(Evidence evidence) {
    constexpr std::array names{"chip", "documented", "measured", "assumed", "fitted"};
    return names.at(static_cast<std::size_t>(evidence));
}

const Parameter& parameter_named(std::string_view key) {
    const auto* parameter = std::ranges::find(parameter_table, key, &Parameter::key);
    if (parameter != parameter_table.end()) return *parameter;
    refuse_retired_parameter(key);
    throw InputError("an SoC has no figure '{:.60}'; `cubesim socs {}` lists them", key, default_soc_name);
}

void set_parameter(Soc& soc, std::string_view key, double value) {
    const Parameter& parameter = parameter_named(key);
    if (std::isnan(value) || value < parameter.lowest || value > parameter.highest) {
        throw InputError("{} must be from {} to {}, not {}", key, parameter.lowest, parameter.highest, value);
    }
    if (std::holds_alternative<std::int64_t Soc::*>(parameter.member) && value != std::floor(value)) {
        throw InputError("{} must be a whole number, not {}", key, value);
    }
    std::visit([&](auto pointer) { soc.*pointer = value; }, parameter.member);
}

void set_parameters(Soc& soc, std::string_view settings) {
    for (const auto& [key, value] : parse_settings(settings, "SoC figures")) {
        set_parameter(soc, key, parse_number(value, key));
    }
}

}  // namespace cubesim
