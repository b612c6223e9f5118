#include "device/memory/scattered_bytes.hpp"

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "device/work_order.hpp"

namespace cubesim::device {
namespace {

ViewPieces random_comb(std::mt19937& random) {
    const auto from = [&](Elements low, Elements high) { return std::uniform_int_distribution(low, high)(random); };
    const Elements step = 4 * from(1, 2);
    const Elements columns = from(17, 24);
    return ViewPieces::of(1000 + from(0, 20), {17, columns, from(1, 2)}, {step * (columns + from(0, 3)), step, 1}, 1);
}

TEST(ScatteredBytes, MeetWhatTheirListedPiecesMeet) {
    std::mt19937 random(1);
    std::array<int, 2> outcomes{};
    for (int round = 0; round < 200; ++round) {
        const ViewPieces one = random_comb(random);
        const ViewPieces other = random_comb(random);
        const ScatteredBytes bytes = ScatteredBytes::of(one).value();
        const Ranges listed = one.listed();
        const bool meets = boost::icl::intersects(listed, other.listed());
        ++outcomes.at(meets);
        EXPECT_EQ(bytes.meets(ScatteredBytes::of(other).value()), meets);
        for (int probe = 0; probe < 50; ++probe) {
            const Range range = range_at(990 + random() % 3700, 1 + random() % 5);
            EXPECT_EQ(bytes.meets(range), boost::icl::intersects(listed, range));
        }
    }
    EXPECT_GT(outcomes[0], 20);
    EXPECT_GT(outcomes[1], 20);
}

TEST(ScatteredBytes, RaceOnlyOnTheirOwnBytesHoweverManyTheyAre) {
    const auto every_other = [](Pointer start) {
        return MemoryUse{"out", {}, true, {ScatteredBytes::of(ViewPieces::of(start, {1 << 30}, {2}, 2)).value()}};
    };
    WorkOrder order;
    const StreamId first = order.open_stream();
    const StreamId second = order.open_stream();
    order.enqueue(first, "a call", std::array{every_other(1000)});
    EXPECT_TRUE(order.find_race(second, every_other(1004)));
    EXPECT_TRUE(order.find_race(second, {"x", Ranges(range_at(2001, 1))}));
    EXPECT_FALSE(order.find_race(second, {"x", Ranges(range_at(2002, 2))}));
    order.enqueue(second, "a copy", std::array{MemoryUse{"src", Ranges(range_at(2002, 2))}});
    EXPECT_FALSE(order.find_race(first, every_other(1000)));
    EXPECT_TRUE(order.find_race(first, every_other(1002)));
    order.host_waits(order.end_of(first));
    EXPECT_FALSE(order.find_race(second, every_other(1004)));
}

}  // namespace
}  // namespace cubesim::device
