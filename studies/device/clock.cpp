#include "studies/device/clock.hpp"

#include <algorithm>
#include <cmath>

namespace cubesim {
namespace {

/// Past this many, the oldest are worked out unasked, so that a loop that launches for ever takes no more memory.
constexpr std::size_t most_waiting_steps = 250'000;

constexpr double picoseconds_per_us = 1e6;

}  // namespace

Instant DeviceClock::after(const Instant& start, std::function<double()> duration_us) {
    return add({{}, start, {}, std::move(duration_us)});
}

Instant DeviceClock::later_of(const Instant& first, const Instant& second) {
    if (!second.picoseconds_ || first.picoseconds_ == second.picoseconds_) return first;
    return first.picoseconds_ ? add({{}, first, second, nullptr}) : second;
}

double DeviceClock::microseconds_between(const Instant& from, const Instant& to) {
    return static_cast<double>(picoseconds_at(to) - picoseconds_at(from)) / picoseconds_per_us;
}

Instant DeviceClock::add(Step step) {
    if (steps_.size() >= most_waiting_steps) take_oldest_step();
    step.result.picoseconds_ = std::make_shared<std::optional<Count>>();
    return steps_.emplace_back(std::move(step)).result;
}

Count DeviceClock::picoseconds_at(const Instant& instant) {
    if (!instant.picoseconds_) return 0;
    while (!*instant.picoseconds_ && !steps_.empty()) take_oldest_step();
    return instant.picoseconds_->value();
}

/// A step only uses older ones, so the oldest can always be taken.
void DeviceClock::take_oldest_step() {
    const auto known = [](const Instant& instant) { return instant.picoseconds_ ? instant.picoseconds_->value() : 0; };
    const Step& step = steps_.front();
    const Count duration = step.duration_us ? std::llround(step.duration_us() * picoseconds_per_us) : 0;
    *step.result.picoseconds_ = std::max(known(step.first), known(step.second)) + duration;
    steps_.pop_front();
}

}  // namespace cubesim
