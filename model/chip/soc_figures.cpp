#include "model/chip/soc_figures.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/chip/soc_upgrade.hpp"

namespace cubesim {
namespace {

// The key in a file is the member's name.
#define FIGURE(member, lowest, highest, meaning) \
    Figure { #member, &Soc::member, lowest, highest, meaning }

const std::array figure_table{
    FIGURE(cube_cores, 1, 256, "cube cores; on the 310P, AI cores"),
    FIGURE(vector_cores, 0, 512, "vector cores paired with them"),
    FIGURE(clock_mhz, 10, 1e5, "core clock"),
    FIGURE(l0a_bytes, 64 * kib, 1 * mib, "left operand buffer"),
    FIGURE(l0b_bytes, 64 * kib, 1 * mib, "right operand buffer"),
    FIGURE(l0c_bytes, 128 * kib, 4 * mib, "accumulator buffer"),
    FIGURE(l1_bytes, 256 * kib, 16 * mib, "staging buffer of the cube"),
    FIGURE(ub_bytes, 128 * kib, 4 * mib, "unified buffer of the vector unit"),
    FIGURE(bias_table_bytes, 0, 64 * kib, "int32 biases that start a sum"),
    FIGURE(fixpipe_buffer_bytes, 0, 64 * kib, "scale words that the fixpipe reads"),
    FIGURE(l2_bytes, 1 * mib, 16384 * mib, "shared cache"),
    FIGURE(l2_line_bytes, 32, 4096, "its line"),
    FIGURE(memory_bytes, 1 * mib, 1e13, "device memory"),
    FIGURE(system_workspace_bytes, 0, 1024 * mib, "workspace that every call asks for"),
    FIGURE(sum_significant_bits, 8, 32, "bits of a sum that survive when a 310P applies a scale word; 32 keeps all"),
    FIGURE(device_runs, 0, 1e9, "measured shapes of this very part behind the fitted figures"),
    FIGURE(spread_us, 0, 1e6, "nine device times in ten lie within this, plus spread_pct, of the simulated one"),
    FIGURE(spread_pct, 0, 1e4, "the part of that interval that grows with the time"),
    FIGURE(dram_peak_gb_s, 1, 1e6, "nominal DRAM bandwidth; for comparison, and the most that calibration gives"),
    FIGURE(dram_gb_s, 1, 1e6, "DRAM bandwidth that all cores reach together"),
    FIGURE(dram_latency, 0, 1e5, "cycles that a miss adds to a load"),
    FIGURE(miss_line_ns, 0, 1e3, "least time that one core takes for each line that it has to get from DRAM"),
    FIGURE(miss_path_share, 0, 1, "the share of its time in DRAM for which a miss holds up the hits behind it"),
    FIGURE(write_back_cost, 0, 100, "how much longer DRAM takes to write a byte back than to read one"),
    FIGURE(write_buffer_bytes, 0, 16384 * mib, "write-backs that may be overdue before stores have to wait for them"),
    FIGURE(same_address_cost, 1, 100, "how much longer DRAM takes over a line that several cores read past L2"),
    FIGURE(min_request_bytes, 0, 4096, "what the shortest request of a load weighs on the path from L2 and DRAM"),
    FIGURE(l2_read_bytes_per_cycle, 1, 1e6, "what all cores together can read from L2, if none misses"),
    FIGURE(l2_write_bytes_per_cycle, 1, 1e6, "and write to it"),
    FIGURE(shared_line_cycles, 0, 1e3, "for which one reader holds a line against the others"),
    FIGURE(load_latency, 0, 1e5, "cycles from L2 to a core, on an idle chip"),
    FIGURE(busy_latency, 0, 1e5, "more in a launch that fills the chip, and a share of that in a smaller one"),
    FIGURE(min_load_cycles, 0, 1e3, "for which even the shortest load keeps its pipe busy"),
    FIGURE(l1_load_bytes_per_cycle, 1, 4096, "plain copies into L1"),
    FIGURE(nd2nz_bytes_per_cycle, 1, 4096, "copies into L1 that make NZ on the way"),
    FIGURE(ub_load_bytes_per_cycle, 1, 4096, "copies into UB"),
    FIGURE(row_cycles, 0, 1e3, "least time for each request of an ND2NZ, of which a row makes one or more"),
    FIGURE(unaligned_row_cycles, 0, 1e3, "more for each request if the pitch is no multiple of 128 bytes"),
    FIGURE(store_latency, 0, 1e5, "cycles from UB to L2"),
    FIGURE(allocate_latency, 0, 1e5, "more if L2 has to find a place for the lines"),
    FIGURE(store_wait_factor, 0, 100, "a store among queued loads takes at most this many times its core's share"),
    FIGURE(store_bytes_per_cycle, 1, 4096, "copies out of UB and L1"),
    FIGURE(l0_latency, 0, 1e4, "cycles from L1 to L0"),
    FIGURE(l0a_bytes_per_cycle, 1, 4096, "loads into L0A"),
    FIGURE(l0b_bytes_per_cycle, 1, 4096, "loads into L0B"),
    FIGURE(load3d_cycles, 0, 1e3, "more for each LOAD3D, which has to be set up"),
    FIGURE(table_bytes_per_cycle, 1, 4096, "loads into the bias table and the fixpipe buffer"),
    FIGURE(mmad_latency, 0, 1e4, "cycles after an MMAD's last fractal; hidden while MMADs are queued"),
    FIGURE(fixpipe_latency, 0, 1e5, "cycles from L0C to L2"),
    FIGURE(fixpipe_bytes_per_cycle, 1, 4096, "what the fixpipe writes"),
    FIGURE(sums_per_cycle, 1, 4096, "sums that can leave L0C"),
    FIGURE(partial_line_cycles, 0, 1e3,
           "more for each part of a line when a row of the fixpipe's output straddles two"),
    FIGURE(vector_latency, 0, 1e4, "cycles after a vector instruction's last repeat"),
    FIGURE(ub_bank_groups, 0, 64, "of UB; each gives and takes one block a cycle. With 0, two inputs always conflict"),
    FIGURE(two_input_repeat_cycles, 0.1, 100, "for a repeat that needs a bank twice; without a conflict it takes one"),
    FIGURE(chained_repeat_cycles, 0.1, 100, "for a repeat that needs the result of the one before"),
    FIGURE(shuffle_bytes_per_cycle, 1, 256, "what the vector unit moves when it reorders blocks or bytes"),
    FIGURE(queue_depth, 1, 64, "instructions that a pipe holds; a full queue stops issue"),
    FIGURE(flag_latency, 0, 1e4, "cycles from a SET to its WAIT within a core"),
    FIGURE(cross_flag_latency, 0, 1e5, "and from one core to another"),
    FIGURE(issue_cycles, 0, 1e3, "scalar time for each instruction of the cube's loop"),
    FIGURE(vector_issue_cycles, 0, 1e3, "scalar time for each vector instruction"),
    FIGURE(scalar_cycles, 0, 1e3, "for each instruction of a kernel's own scalar work"),
    FIGURE(scalar_cache_bytes, 0, 1 * mib, "the scalar unit's cache of global memory"),
    FIGURE(static_scalar_share, 0, 1, "what is left of that work when the tiling is compiled in"),
    FIGURE(mailbox_us, 0, 1e3, "for a cube core to take a request from its vector core"),
    FIGURE(launch_us, 0, 1e3, "dispatch and completion of a task"),
    FIGURE(core_launch_us, 0, 1e3, "more for each cube core that it uses, or for each pair of vector cores"),
    FIGURE(code_latency, 0, 1e5, "cycles from L2 to a core for a line of cold code"),
    FIGURE(code_line_ns, 0, 1e4, "for which one core's fetch of such a line keeps the others waiting"),
    FIGURE(first_access_latency, 0, 1e5, "cycles that a core which starts cold waits for its arguments"),
    FIGURE(static_start_share, 0, 1, "what is left of the start-up code when the tiling is compiled in"),
    FIGURE(direct_start_factor, 0, 100, "how much more start-up code a vendor's matmul has if no vector core helps"),
    FIGURE(quantizer_start_instructions, 0, 1e6, "the start-up code of the vendor's quantizers"),
};

#undef FIGURE

}  // namespace

double Figure::of(const Soc& soc) const {
    return std::visit([&](auto pointer) { return static_cast<double>(soc.*pointer); }, member);
}

std::span<const Figure> soc_figures() { return figure_table; }

std::string_view name_of(Evidence evidence) {
    constexpr std::array names{"chip", "documented", "measured", "assumed", "fitted"};
    return names.at(static_cast<std::size_t>(evidence));
}

const Figure& figure_named(std::string_view key) {
    const auto* figure = std::ranges::find(figure_table, key, &Figure::key);
    if (figure != figure_table.end()) return *figure;
    refuse_retired_figure(key);
    throw InputError("an SoC has no figure '{:.60}'; `cubesim socs {}` lists them", key, default_soc_name);
}

void set_figure(Soc& soc, std::string_view key, double value) {
    const Figure& figure = figure_named(key);
    if (std::isnan(value) || value < figure.lowest || value > figure.highest) {
        throw InputError("{} must be from {} to {}, not {}", key, figure.lowest, figure.highest, value);
    }
    if (std::holds_alternative<std::int64_t Soc::*>(figure.member) && value != std::floor(value)) {
        throw InputError("{} must be a whole number, not {}", key, value);
    }
    std::visit([&](auto pointer) { soc.*pointer = value; }, figure.member);
}

void set_figures(Soc& soc, std::string_view settings) {
    for (const auto& [key, value] : parse_settings(settings, "SoC figures")) {
        set_figure(soc, key, parse_number(value, key));
    }
}

}  // namespace cubesim
