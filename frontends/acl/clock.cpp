#include "frontends/acl/clock.hpp"

#include <algorithm>

namespace cubesim::acl {
namespace {

/// Streams that keep waiting for each other multiply the chains; past this many, they are timed to find the longest.
constexpr std::size_t most_chains = 64;

}  // namespace

void DeviceTime::advance(const std::shared_ptr<TimedJob>& launch) {
    for (Chain& chain : chains_) ++chain[launch];
}

void DeviceTime::join(const DeviceTime& other) {
    for (const Chain& theirs : other.chains_) {
        if (std::ranges::any_of(chains_, [&](const Chain& ours) { return contains(ours, theirs); })) continue;
        std::erase_if(chains_, [&](const Chain& ours) { return contains(theirs, ours); });
        chains_.push_back(theirs);
    }
    if (chains_.size() > most_chains) chains_ = {*std::ranges::max_element(chains_, {}, length_us)};
}

double DeviceTime::microseconds() const { return length_us(*std::ranges::max_element(chains_, {}, length_us)); }

bool DeviceTime::contains(const Chain& longer, const Chain& shorter) {
    return std::ranges::all_of(shorter, [&](const auto& entry) {
        return longer.contains(entry.first) && longer.at(entry.first) >= entry.second;
    });
}

/// In whole picoseconds, so that the order of the jobs' addresses cannot change the sum.
double DeviceTime::length_us(const Chain& chain) {
    Count picoseconds = 0;
    for (const auto& [job, launches] : chain)
        picoseconds += launches * static_cast<Count>(job->timing().total_us() * 1e6);
    return picoseconds / 1e6;
}

}  // namespace cubesim::acl
