#include "device/clock.hpp"

#include <algorithm>
#include <cmath>

namespace cubesim::device {
namespace {

/// Past this, the oldest steps are worked out unasked, so that a loop that launches for ever takes no more memory.
constexpr Bytes max_waiting_bytes = 48 * mib;
constexpr Bytes step_bytes = 192;

constexpr double picoseconds_per_us = 1e6;

}  // namespace

Instant Clock::after(const Instant& start, std::function<double()> duration_us, Bytes held) {
    return add({{}, start, {}, std::move(duration_us), step_bytes + held});
}

Instant Clock::later_of(const Instant& first, const Instant& second) {
    if (!second.picoseconds_ || first.picoseconds_ == second.picoseconds_) return first;
    return first.picoseconds_ ? add({{}, first, second, nullptr, step_bytes}) : second;
}

double Clock::microseconds_between(const Instant& from, const Instant& to) {
    return static_cast<double>(picoseconds_at(to) - picoseconds_at(from)) / picoseconds_per_us;
}

void Clock::skip_unless_watched() {
    while (watch_.use_count() == 1 && !steps_.empty()) {
        steps_.front().duration_us = nullptr;
        take_oldest_step();
    }
}

Instant Clock::add(Derivation step) {
    while (waiting_bytes_ > max_waiting_bytes) take_oldest_step();
    waiting_bytes_ += step.bytes;
    step.result.picoseconds_ = std::make_shared<std::optional<Count>>();
    return steps_.emplace_back(std::move(step)).result;
}

Count Clock::picoseconds_at(const Instant& instant) {
    if (!instant.picoseconds_) return 0;
    while (!*instant.picoseconds_ && !steps_.empty()) take_oldest_step();
    return instant.picoseconds_->value();
}

/// A step only uses older ones, so the oldest can always be taken.
void Clock::take_oldest_step() {
    const auto known = [](const Instant& instant) { return instant.picoseconds_ ? instant.picoseconds_->value() : 0; };
    const Derivation& step = steps_.front();
    const Count duration = step.duration_us ? std::llround(step.duration_us() * picoseconds_per_us) : 0;
    *step.result.picoseconds_ = std::max(known(step.first), known(step.second)) + duration;
    waiting_bytes_ -= step.bytes;
    steps_.pop_front();
}

}  // namespace cubesim::device
