#include "traces/activity_recorder.hpp"

#include <algorithm>
#include <cmath>

namespace cubesim {
namespace {

constexpr std::size_t max_bins = 256;
constexpr Cycles narrowest_bin = 16;

}  // namespace

void ActivityRecorder::launch_begins(const Launch& launch) {
    const double start_us = launches_.empty() ? 0 : launches_.back().end_us;
    launches_.push_back({.name = launch.name, .start_us = start_us});
    bin_cycles_ = narrowest_bin;
    for (Count group = 0; group < launch.groups; ++group) {
        for (std::size_t member = 0; member < launch.members.size(); ++member) {
            CoreActivity core{launch.core_name(group, member), group, launch.members[member]};
            for (const Pipe pipe : all_pipes) core.busy[pipe].resize(has_pipe(core.kind, pipe) ? max_bins : 0);
            core.slices = 1;  // its wait for the launch
            launches_.back().cores.push_back(std::move(core));
        }
    }
}

void ActivityRecorder::work(const Issued& issued, Cycles start, Cycles end, Cause /*cause*/) {
    while (end >= max_bins * bin_cycles_) widen_bins();
    std::vector<float>& bins = launches_.back().cores[issued.core].busy[issued.pipe];
    for (auto bin = static_cast<std::size_t>(start / bin_cycles_); bin * bin_cycles_ < end; ++bin)
        bins[bin] += (std::min(end, (bin + 1) * bin_cycles_) - std::max(start, bin * bin_cycles_)) / bin_cycles_;
    count_slices(issued, start, end, 1);
}

/// A wait for a flag brings its SET and its release into the trace.
void ActivityRecorder::wait(const Issued& issued, Cycles start, Cycles end, SignalId signal) {
    count_slices(issued, start, end, signal == no_signal ? 1 : 3);
}

void ActivityRecorder::launch_ends(Cycles end, std::size_t critical_core) {
    while (end >= max_bins * bin_cycles_) widen_bins();
    LaunchActivity& launch = launches_.back();
    launch.end_us = launch.start_us + end / clock_mhz_;
    launch.bin_us = bin_cycles_ / clock_mhz_;
    launch.critical_group = launch.cores[critical_core].group;
    for (CoreActivity& core : launch.cores) {
        for (std::vector<float>& bins : core.busy) {
            if (!bins.empty()) bins.resize(static_cast<std::size_t>(std::ceil(end / bin_cycles_)));
        }
    }
}

void ActivityRecorder::count_slices(const Issued& issued, Cycles start, Cycles end, Count slices) {
    LaunchActivity& launch = launches_.back();
    if (window_.meets(launch.start_us + start / clock_mhz_, launch.start_us + end / clock_mhz_))
        launch.cores[issued.core].slices += slices;
}

void ActivityRecorder::widen_bins() {
    bin_cycles_ *= 2;
    for (CoreActivity& core : launches_.back().cores) {
        for (std::vector<float>& bins : core.busy) {
            for (std::size_t bin = 0; bin < bins.size(); ++bin)
                bins[bin] = 2 * bin < bins.size() ? (bins[2 * bin] + bins[2 * bin + 1]) / 2 : 0;
        }
    }
}

}  // namespace cubesim
