#include "traces/recorder.hpp"

#include <algorithm>
#include <cmath>

#include "model/isa/listing.hpp"

namespace cubesim {
namespace {

constexpr std::size_t most_bins = 256;

}  // namespace

void Recorder::launch_begins(const Launch& launch) {
    in_main_launch_ = &launch == &program_.launches[program_.main_launch];
    if (!in_main_launch_) return;
    for (Count group = 0; group < launch.groups; ++group) {
        for (std::size_t member = 0; member < launch.members.size(); ++member) {
            CoreActivity& core =
                timeline_.cores.emplace_back(CoreActivity{launch.core_name(group, member), launch.members[member]});
            for (const Pipe pipe : all_pipes) core.busy[pipe].resize(has_pipe(core.kind, pipe) ? most_bins : 0);
        }
    }
}

void Recorder::work(const Issued& issued, Cycles start, Cycles end, Cause /*cause*/) {
    if (!in_main_launch_) return;
    while (end >= most_bins * bin_cycles_) widen_bins();
    std::vector<float>& bins = timeline_.cores[issued.core].busy[issued.pipe];
    for (auto bin = static_cast<std::size_t>(start / bin_cycles_); bin * bin_cycles_ < end; ++bin) {
        bins[bin] += (std::min(end, (bin + 1) * bin_cycles_) - std::max(start, bin * bin_cycles_)) / bin_cycles_;
    }
    add(issued, Slice::Kind::work, start, end, no_signal);
}

void Recorder::set(const Issued& issued, Cycles when, SignalId signal) {
    add(issued, Slice::Kind::set_flag, when, when, signal);
}

void Recorder::wait(const Issued& issued, Cycles start, Cycles end, SignalId signal) {
    if (signal != no_signal) add(issued, Slice::Kind::wait_flag, start, end, signal);
}

void Recorder::add(const Issued& issued, Slice::Kind kind, Cycles start, Cycles end, SignalId signal) {
    if (slice_limit_ == 0 || !in_main_launch_) return;
    if (std::ssize(timeline_.slices) == slice_limit_) {
        ++timeline_.omitted_slices;
        first_omitted_us_ = std::min(first_omitted_us_, start / clock_mhz_);
        return;
    }
    timeline_.slices.push_back({static_cast<int>(issued.core), issued.pipe, kind, start / clock_mhz_, end / clock_mhz_,
                                mnemonic_of(issued.instruction), describe(issued.instruction, program_.regions),
                                signal});
}

void Recorder::widen_bins() {
    bin_cycles_ *= 2;
    for (CoreActivity& core : timeline_.cores) {
        for (std::vector<float>& bins : core.busy) {
            for (std::size_t bin = 0; bin < bins.size(); ++bin)
                bins[bin] = 2 * bin < bins.size() ? (bins[2 * bin] + bins[2 * bin + 1]) / 2 : 0;
        }
    }
}

void Recorder::launch_ends(Cycles end, std::size_t /*critical_core*/) {
    if (!in_main_launch_) return;
    timeline_.bin_us = bin_cycles_ / clock_mhz_;
    timeline_.complete_until_us = std::min(first_omitted_us_, end / clock_mhz_);
    for (CoreActivity& core : timeline_.cores) {
        for (std::vector<float>& bins : core.busy) {
            if (!bins.empty()) bins.resize(static_cast<std::size_t>(std::ceil(end / bin_cycles_)));
        }
    }
}

}  // namespace cubesim
