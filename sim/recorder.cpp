#include "sim/recorder.hpp"

#include <algorithm>
#include <cmath>

#include "model/isa/listing.hpp"

namespace cubesim {
namespace {

constexpr std::size_t most_bins = 256;

}  // namespace

Recorder::Recorder(const Soc& soc, const Program& program, const Launch& launch, const TimingOptions& options)
    : program_(program), clock_mhz_(soc.clock_mhz), slice_limit_(options.slice_limit) {
    for (Count group = 0; group < launch.groups; ++group) {
        for (std::size_t member = 0; member < launch.members.size(); ++member) {
            CoreActivity& core =
                timeline_.cores.emplace_back(CoreActivity{launch.core_name(group, member), launch.members[member]});
            for (const Pipe pipe : all_pipes) core.busy[pipe].resize(has_pipe(core.kind, pipe) ? most_bins : 0);
        }
    }
}

void Recorder::work(int core, Pipe pipe, Cycles start, Cycles end, const Instruction& instruction) {
    while (end >= most_bins * bin_cycles_) widen_bins();
    std::vector<float>& bins = timeline_.cores[core].busy[pipe];
    for (auto bin = static_cast<std::size_t>(start / bin_cycles_); bin * bin_cycles_ < end; ++bin) {
        bins[bin] += (std::min(end, (bin + 1) * bin_cycles_) - std::max(start, bin * bin_cycles_)) / bin_cycles_;
    }
    flag(core, pipe, Slice::Kind::work, start, end, instruction, 0);
}

void Recorder::flag(int core, Pipe pipe, Slice::Kind kind, Cycles start, Cycles end, const Instruction& instruction,
                    Count id) {
    if (slice_limit_ == 0) return;
    if (std::ssize(timeline_.slices) == slice_limit_) {
        ++timeline_.omitted_slices;
        first_omitted_us_ = std::min(first_omitted_us_, start / clock_mhz_);
        return;
    }
    timeline_.slices.push_back({core, pipe, kind, start / clock_mhz_, end / clock_mhz_, mnemonic_of(instruction),
                                describe(instruction, program_.regions), id});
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

Timeline Recorder::finish(Cycles end) {
    timeline_.bin_us = bin_cycles_ / clock_mhz_;
    timeline_.complete_until_us = std::min(first_omitted_us_, end / clock_mhz_);
    for (CoreActivity& core : timeline_.cores) {
        for (std::vector<float>& bins : core.busy) {
            if (!bins.empty()) bins.resize(static_cast<std::size_t>(std::ceil(end / bin_cycles_)));
        }
    }
    return std::move(timeline_);
}

}  // namespace cubesim
