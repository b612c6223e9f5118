#include "model/chip/soc_figures.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "model/error.hpp"
#include "model/text.hpp"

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
    FIGURE(dram_peak_gb_s, 1, 1e6, "nominal DRAM bandwidth; only for comparison in reports"),
    FIGURE(dram_gb_s, 1, 1e6, "DRAM bandwidth that all cores reach together"),
    FIGURE(launch_us, 0, 1e3, "dispatch and completion of a task"),
    FIGURE(setup_us, 0, 1e3, "kernel start-up before its first load"),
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

void set_figure(Soc& soc, std::string_view key, double value) {
    const auto* figure = std::ranges::find(figure_table, key, &Figure::key);
    if (figure == figure_table.end()) {
        throw InputError("an SoC has no figure '{:.60}'; `cubesim socs {}` lists them", key, default_soc_name);
    }
    if (std::isnan(value) || value < figure->lowest || value > figure->highest) {
        throw InputError("{} must be from {} to {}, not {}", key, figure->lowest, figure->highest, value);
    }
    if (std::holds_alternative<std::int64_t Soc::*>(figure->member) && value != std::floor(value)) {
        throw InputError("{} must be a whole number, not {}", key, value);
    }
    std::visit([&](auto pointer) { soc.*pointer = value; }, figure->member);
}

void set_figures(Soc& soc, std::string_view settings) {
    for (const auto& [key, value] : parse_settings(settings, "SoC figures")) {
        set_figure(soc, key, parse_number(value, key));
    }
}

}  // namespace cubesim
