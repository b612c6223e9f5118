#include "device/clock.hpp"

#include <gtest/gtest.h>

namespace cubesim::device {
namespace {

TEST(DeviceClock, AsksForADurationOnceAndOnlyWhenATimeNeedsIt) {
    Clock clock;
    int asked = 0;
    const auto lasting = [&](double us) {
        return [&asked, us] {
            ++asked;
            return us;
        };
    };
    const Instant start = clock.after({}, lasting(1));
    const Instant shorter = clock.after(start, lasting(2));
    const Instant both = clock.later_of(clock.after(start, lasting(5)), shorter);
    Instant last = both;
    for (int launch = 0; launch < 8000; ++launch) last = clock.after(clock.later_of(last, shorter), lasting(launch));
    EXPECT_EQ(asked, 0);
    EXPECT_EQ(clock.microseconds_between(start, both), 5);
    EXPECT_EQ(asked, 3);
    EXPECT_EQ(clock.microseconds_between(both, last), 7999 * 4000);
    EXPECT_EQ(asked, 8003);
}

TEST(DeviceClock, KeepsOnlySoManyBytesAliveAndLosesNoTime) {
    Clock clock;
    const auto held = std::make_shared<double>(1);
    const ClockWatch watch = clock.watch();
    Instant last;
    for (int launch = 0; launch < 1000; ++launch) {
        last = clock.after(last, [held] { return *held; }, mib);
        clock.skip_unless_watched();
    }
    EXPECT_LT(held.use_count(), 100);
    EXPECT_EQ(clock.microseconds_between({}, last), 1000);
}

}  // namespace
}  // namespace cubesim::device
