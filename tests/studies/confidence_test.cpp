#include "studies/run/confidence.hpp"

#include <gtest/gtest.h>

#include "studies/run/planning.hpp"

namespace cubesim {
namespace {

struct TimedLayer {
    explicit TimedLayer(Fields changes = {}) {
        changes.insert(changes.begin(), {{"soc", "910B2"}, {"m", "512"}, {"k", "2048"}, {"n", "2048"}});
        plan = make_plan(request_from(changes));
        timing = simulate_timing(*plan);
    }

    /// As if it had taken 100 us.
    double spread_pct() const { return interval_of(*plan, {.duration_us = 100}).high_us - 100; }

    SharedPlan plan;
    Timing timing;
};

TEST(Interval, HasTheChipsSpreadOnBothSidesAndStaysPositive) {
    const TimedLayer layer(Fields{{"set", "spread_us=2,spread_pct=10"}});
    const Interval interval = interval_of(*layer.plan, {.duration_us = 50});
    EXPECT_DOUBLE_EQ(interval.low_us, 43);
    EXPECT_DOUBLE_EQ(interval.high_us, 57);
    EXPECT_GT(interval_of(*layer.plan, {.duration_us = 1}).low_us, 0);
}

TEST(Interval, IsWiderWhereFewerRunsVouchForTheTime) {
    const double usual = TimedLayer().spread_pct();
    for (const Fields& change : std::vector<Fields>{{{"x2_format", "nd"}},
                                                    {{"soc", "910B4"}},
                                                    {{"soc", "310P3"}, {"transpose_x2", "1"}},
                                                    {{"tile", "base_m=64"}},
                                                    {{"transpose_x1", "1"}}})
        EXPECT_GT(TimedLayer(change).spread_pct(), usual + 1) << change.front().first;
}

TEST(Interval, OfTheTotalIncludesTheConversions) {
    const TimedLayer layer(Fields{{"soc", "310P3"}, {"transpose_x2", "1"}, {"x2_format", "nd"}});
    ASSERT_FALSE(layer.timing.conversions.empty());
    const Interval own = interval_of(*layer.plan, layer.timing);
    const Interval total = total_interval_of(*layer.plan, layer.timing);
    EXPECT_TRUE(total.holds(layer.timing.total_us()));
    EXPECT_GT(total.high_us - total.low_us, own.high_us - own.low_us);
}

TEST(Interval, ADifferenceIsSurerThanItsTwoTimes) {
    const TimedLayer vendors;
    const TimedLayer other(Fields{{"tile", "base_m=64"}});
    const auto spread_us = [](const TimedLayer& layer) {
        return interval_of(*layer.plan, layer.timing).high_us - layer.timing.duration_us;
    };
    const double error_us = error_of_difference_us(*vendors.plan, vendors.timing, *other.plan, other.timing);
    EXPECT_LT(error_us, spread_us(vendors) + spread_us(other));
    EXPECT_GT(error_us, error_of_difference_us(*vendors.plan, vendors.timing, *vendors.plan, vendors.timing));
}

TEST(Interval, IsPrintedWithItsEndsRoundedOutwards) {
    EXPECT_EQ(time_text(55.94, {50.6, 61.2}), "55.9 us (50 to 62)");
    EXPECT_EQ(time_text(4.2, {1.47, 7.91}), "4.2 us (1.4 to 8.0)");
}

}  // namespace
}  // namespace cubesim
