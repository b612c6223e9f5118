#include "studies/correlate/chips.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/error_statistics.hpp"
#include "model/chip/capabilities.hpp"
#include "model/chip/soc_parameters.hpp"

namespace cubesim {
namespace {

using Sample = ChipClues::Sample;

constexpr double clock_tolerance = 0.01;
constexpr double loose_clock_tolerance = 0.1;  // cards with a 310P run it at several clocks
constexpr double cores_tolerance = 0.11;       // some 24-core parts report their utilization as a share of 25
constexpr double memory_tolerance = 0.15;

bool is_near(double value, double other, double tolerance) { return std::abs(value / other - 1) <= tolerance; }

/// The cube cores say more, since only they have a utilization.
const std::vector<Sample>& best_samples(const ChipClues& clues) {
    return clues.cube_samples.empty() ? clues.vector_samples : clues.cube_samples;
}

Count sampled_cores(const ChipClues& clues, const Soc& soc) {
    return clues.cube_samples.empty() ? soc.vector_cores : soc.cube_cores;
}

// The profiler derives its times from the clock, and its utilization from the number of cores, so both can be
// recovered.
double clock_mhz_in(const Sample& sample, double waves = 1) {
    return sample.cycles / sample.blocks * waves / sample.core_time_us;
}

double cores_in(const Sample& sample, double clock_mhz) {
    return 100 * sample.cycles / (clock_mhz * sample.utilization_pct * sample.duration_us);
}

bool clues_fit(const ChipClues& clues, const Soc& soc, double tolerance) {
    if ((clues.unsplit_cores && capabilities_of(soc).has_vector_cores) || clues.max_cube_blocks > soc.cube_cores)
        return false;
    const auto cores = static_cast<double>(sampled_cores(clues, soc));
    const auto fits = [&](const Sample& sample) {
        const double clock_mhz = clock_mhz_in(sample, std::ceil(sample.blocks / cores));
        const bool cores_fit = sample.utilization_pct > 0 ? is_near(cores_in(sample, clock_mhz), cores, cores_tolerance)
                                                          : sample.blocks <= cores;
        return cores_fit && is_near(clock_mhz, soc.clock_mhz, tolerance);
    };
    const std::vector<Sample>& samples = best_samples(clues);
    // Two samples in three are enough.
    return 3 * std::ranges::count_if(samples, fits) >= 2 * std::ssize(samples);
}

double widest_tolerance(const ChipClues& clues) {
    return clues.unsplit_cores ? loose_clock_tolerance : clock_tolerance;
}

std::vector<Soc> chips_that_fit(const ChipClues& clues) {
    std::vector<Soc> chips;
    for (const double tolerance : {clock_tolerance, widest_tolerance(clues)}) {
        if (!chips.empty()) break;
        for (const std::string& name : builtin_soc_names()) {
            if (Soc soc = builtin_soc(name); clues_fit(clues, soc, tolerance)) chips.push_back(std::move(soc));
        }
    }
    // A launch that fills a chip is likelier than one that leaves just those cores idle.
    double max_blocks = static_cast<double>(clues.max_cube_blocks);
    if (clues.cube_samples.empty() && !clues.vector_samples.empty())
        max_blocks = std::ranges::max(clues.vector_samples, {}, &Sample::blocks).blocks;
    const auto has_idle_cores = [&](const Soc& soc) {
        const Count cores = best_samples(clues).empty() ? soc.cube_cores : sampled_cores(clues, soc);
        return static_cast<double>(cores) > max_blocks;
    };
    if (!std::ranges::all_of(chips, has_idle_cores)) std::erase_if(chips, has_idle_cores);
    return chips;
}

/// "the counters show 24 cores at 1800 MHz". Where a chip fits them, its cores are named rather than the estimate.
std::string what_is_shown(const ChipClues& clues, const Soc* fitting = nullptr) {
    std::vector<double> clocks;
    std::vector<double> cores;
    for (const Sample& sample : best_samples(clues)) {
        clocks.push_back(clock_mhz_in(sample));
        if (sample.utilization_pct <= 0) continue;
        cores.push_back(fitting != nullptr ? static_cast<double>(fitting->cube_cores)
                                           : std::round(cores_in(sample, clocks.back())));
    }
    const char* start = clues.unsplit_cores ? "the counters have an inference chip's columns" : "the counters";
    if (clocks.empty())
        return clues.unsplit_cores ? start : fmt::format("a launch has {} cores", clues.max_cube_blocks);
    return fmt::format("{}{} show {} at {:.0f} MHz", start, clues.unsplit_cores ? " and" : "",
                       cores.empty() ? "cores" : fmt::format("{:.0f} cores", std::floor(quantile(cores, 0.5))),
                       quantile(clocks, 0.5));
}

/// As opposed to rows that each fit a chip, but not the same one.
bool shows_unmodelled_chip(const ChipClues& clues) {
    std::vector<Soc> chips;
    for (const std::string& name : builtin_soc_names()) chips.push_back(builtin_soc(name));
    const auto fits_none = [&](const ChipClues& some) {
        return std::ranges::none_of(chips,
                                    [&](const Soc& soc) { return clues_fit(some, soc, widest_tolerance(some)); });
    };
    ChipClues one{.max_cube_blocks = clues.max_cube_blocks, .unsplit_cores = clues.unsplit_cores};
    if (fits_none(one)) return true;
    const std::vector<Sample>& samples = best_samples(clues);
    return std::ssize(samples) <
           3 * std::ranges::count_if(
                   samples,
                   [&](const Sample& sample) {
                       (clues.cube_samples.empty() ? one.vector_samples : one.cube_samples) = {sample};
                       return fits_none(one);
                   });
}

bool are_as_fast(const Soc& one, const Soc& other) {
    return one.cube_cores == other.cube_cores && is_near(one.clock_mhz, other.clock_mhz, 3 * clock_tolerance) &&
           is_near(one.dram_peak_gb_s, other.dram_peak_gb_s, memory_tolerance) &&
           is_near(static_cast<double>(one.l2_bytes), static_cast<double>(other.l2_bytes), memory_tolerance);
}

}  // namespace

std::string contradiction(const ChipClues& clues, const Soc& soc) {
    if (clues_fit(clues, soc, widest_tolerance(clues))) return "";
    const std::vector<Soc> chips = chips_that_fit(clues);
    if (chips.empty() && shows_unmodelled_chip(clues))
        return fmt::format("{}, as on no chip that is modelled, and not as on {}", what_is_shown(clues), soc.name);
    const std::string likely =
        chips.empty() ? "" : fmt::format(" as on {}, and", std::ranges::max(chips, {}, &Soc::device_runs).name);
    return fmt::format("{},{} not as on {}", what_is_shown(clues), likely, soc.name);
}

InferredChip infer_chip(const ChipClues& clues) {
    InferredChip assumed{std::string(default_soc_name),
                         fmt::format("the file does not show which chip ran it, so {} is assumed; --soc picks another",
                                     default_soc_name)};
    const bool default_fits = clues_fit(clues, builtin_soc(default_soc_name), clock_tolerance);
    if (default_fits && best_samples(clues).empty()) return assumed;

    const std::vector<Soc> chips = chips_that_fit(clues);
    if (chips.empty() && shows_unmodelled_chip(clues)) {
        throw InputError("{}, so the chip is not modelled; `cubesim socs` lists those that are", what_is_shown(clues));
    }
    if (chips.empty()) throw InputError("the rows show different chips: name the one to simulate with --soc");
    // Parts that are as fast share their parameters, so the one with the most measurements stands for them all.
    const Soc& best = *std::ranges::max_element(
        chips, {}, [](const Soc& soc) { return std::pair{soc.name == default_soc_name, soc.device_runs}; });
    if (std::ranges::all_of(chips, [&](const Soc& soc) { return are_as_fast(soc, best); })) {
        return {best.name, fmt::format("{}, as on {}, so that is simulated; --soc picks another",
                                       what_is_shown(clues, &best), best.name)};
    }
    if (default_fits) return assumed;
    std::vector<std::string> names(chips.size());
    std::ranges::transform(chips, names.begin(), &Soc::name);
    throw InputError("{}, as on {}, whose times differ: name the chip with --soc", what_is_shown(clues),
                     fmt::join(names, ", "));
}

Soc with_fitted_parameters_of(const Soc& donor, Soc soc) {
    const Soc shipped = builtin_soc(donor.base);
    for (const Parameter& parameter : soc_parameters()) {
        const bool is_shared = soc.family == donor.family && soc.evidence_of(parameter.key) == Evidence::fitted &&
                               donor.evidence_of(parameter.key) == Evidence::fitted;
        if (!is_shared) continue;
        // A part that has a value of its own keeps its proportion to the donor's.
        const double proportion = parameter.of(shipped) > 0 ? parameter.of(soc) / parameter.of(shipped) : 1;
        set_parameter(soc, parameter.key,
                      std::clamp(proportion * parameter.of(donor), parameter.lowest, parameter.highest));
    }
    return soc;
}

}  // namespace cubesim
