#include "traces/profile.hpp"

#include "base/error_statistics.hpp"

namespace cubesim {

void Tally::add(double duration_us, const CounterValues& counters) {
    durations_.push_back(duration_us);
    for (const auto& [key, value] : counters) {
        Sum& sum = counters_[key];
        sum.total += value;
        ++sum.terms;
    }
}

void Tally::add(const Tally& other) {
    durations_.insert(durations_.end(), other.durations_.begin(), other.durations_.end());
    for (const auto& [key, more] : other.counters_) {
        Sum& sum = counters_[key];
        sum.total += more.total;
        sum.terms += more.terms;
    }
}

double Tally::median_us() const { return quantile(durations_, 0.5); }

Tally::CounterValues Tally::mean_counters() const {
    CounterValues means;
    for (const auto& [key, sum] : counters_) means[key] = sum.total / static_cast<double>(sum.terms);
    return means;
}

void SkippedLaunches::add(const std::string& reason, Why why, Count launches, Count line) {
    constexpr std::size_t max_reasons = 50;
    const char* others = why == Why::unreadable ? "other faults" : "other reasons";
    const bool has_room = entries_.size() < max_reasons || entries_.contains(reason);
    entries_.try_emplace(has_room ? reason : others, Entry{why, 0, line}).first->second.launches += launches;
}

Count SkippedLaunches::count(Why why) const {
    Count launches = 0;
    for (const auto& [reason, entry] : entries_) launches += entry.why == why ? entry.launches : 0;
    return launches;
}

}  // namespace cubesim
