// Device time, worked out only when somebody asks for it.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>

#include "base/quantities.hpp"

namespace cubesim::device {

/// A point on a Clock. The default is its start.
class Instant {
private:
    friend class Clock;

    /// Whole picoseconds, so that a long run does not blur a short difference. Empty until it is worked out.
    std::shared_ptr<std::optional<Count>> picoseconds_;
};

/// Whoever may yet ask for a time holds one.
using ClockWatch = std::shared_ptr<const void>;

/// Keeps how each instant follows from earlier ones, and does those sums when a time is read.
class Clock {
public:
    /// `duration_us` may be slow, and may never be called. Until it is, it keeps `held` bytes alive.
    Instant after(const Instant& start, std::function<double()> duration_us, Bytes held = 0);
    Instant later_of(const Instant& first, const Instant& second);

    double microseconds_between(const Instant& from, const Instant& to);

    ClockWatch watch() const { return watch_; }
    /// Unless somebody holds a watch, takes every duration that has not been worked out to be 0.
    void skip_unless_watched();

private:
    /// result = max(first, second) + duration
    struct Derivation {
        Instant result;
        Instant first;
        Instant second;
        std::function<double()> duration_us;
        Bytes bytes = 0;
    };

    Instant add(Derivation step);
    Count picoseconds_at(const Instant& instant);
    void take_oldest_step();

    std::deque<Derivation> steps_;
    Bytes waiting_bytes_ = 0;
    ClockWatch watch_ = std::make_shared<bool>();
};

}  // namespace cubesim::device
