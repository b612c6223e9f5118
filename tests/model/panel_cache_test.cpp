#include "model/host/panel_cache.hpp"

#include <gtest/gtest.h>

#include <map>
#include <utility>

namespace cubesim {
namespace {

/// The cache never reads a view, so these may overlap.
OperandView view_number(int number) {
    static const std::vector<std::byte> input(4096);
    return {{&input.at(number), 384, 256, 4096}, true};
}

Bytes bytes_kept_of(PanelCache& cache, int views) {
    const Bytes each = panel_bytes(Side::b, view_number(0));
    std::map<const std::byte*, int> places;
    for (int number = 0; number < views; ++number) {
        if (const PanelCache::Panel* panel = cache.find(Side::b, view_number(number))) ++places[panel->bytes];
    }
    const std::byte* end = nullptr;
    for (const auto& [start, owners] : places) {
        EXPECT_EQ(owners, 1);
        EXPECT_GE(start, std::exchange(end, start + each));
    }
    return std::ssize(places) * each;
}

TEST(PanelCache, KeepsLittleOfAWeightThatIsReadOnceAndAllOfOneThatIsReadAgain) {
    PanelCache cache;
    EXPECT_LT(bytes_kept_of(cache, 400), 5 * mib);
    EXPECT_EQ(bytes_kept_of(cache, 400), 400 * panel_bytes(Side::b, view_number(0)));
}

TEST(PanelCache, StopsGrowingAt64Megabytes) {
    PanelCache cache;
    bytes_kept_of(cache, 4000);
    const Bytes kept = bytes_kept_of(cache, 4000);
    EXPECT_GT(kept, 60 * mib);
    EXPECT_LE(kept, 64 * mib);
}

}  // namespace
}  // namespace cubesim
