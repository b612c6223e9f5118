// The cache against a plain set of sectors.
#include "sim/l2_cache.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace cubesim {
namespace {

using SectorSet = std::set<std::pair<std::size_t, Count>>;

SectorSet sectors_touched(const Access& access) {
    SectorSet sectors;
    for (Count row = 0; row < access.rows; ++row) {
        for (Bytes byte = 0; byte < access.bytes; ++byte)
            sectors.emplace(access.start.region, (access.start.offset + row * access.pitch + byte) / sector_bytes);
    }
    return sectors;
}

Access random_access(std::mt19937_64& random) {
    const auto below = [&](Count limit) { return static_cast<Count>(random() % limit); };
    const Bytes unit = below(2) == 0 ? 1 : sector_bytes;
    const Bytes bytes = unit * (1 + below(700 / unit));
    const Address start = in_gm(below(2), below(300'000 / unit) * unit);
    return {"", Use::read, start, bytes, 1 + below(12), below(3) == 0 ? bytes : unit * below(3000 / unit)};
}

TEST(L2Cache, WhileNothingIsDroppedATransferMissesJustTheSectorsThatNoneTouchedBefore) {
    std::mt19937_64 random(1);
    L2Cache cache(mib);
    SectorSet held;
    std::vector<Access> earlier;
    for (int turn = 0; turn < 600; ++turn) {
        const Access access = turn % 3 == 2 ? earlier[random() % earlier.size()] : random_access(random);
        earlier.push_back(access);
        SectorSet missing = sectors_touched(access);
        std::erase_if(missing, [&](const auto& sector) { return held.contains(sector); });
        const bool keeps = turn < 40 || turn % 5 != 0;
        if ((turn < 40 || turn % 7 == 1) && keeps) {
            Access target = access;
            target.use = Use::write;
            cache.write(target);
        } else {
            ASSERT_EQ(cache.read(access, keeps).missing, std::ssize(missing) * sector_bytes) << turn;
        }
        if (keeps) held.merge(missing);
        ASSERT_EQ(cache.evict(), 0);
    }
}

TEST(L2Cache, NeverHoldsMoreThanItsCapacityAndKeepsWhatWasReadLast) {
    std::mt19937_64 random(2);
    const Bytes capacity = 128 * kib;
    const Bytes region_bytes = 512 * kib;
    L2Cache cache(capacity);
    for (int turn = 0; turn < 600; ++turn) {
        const Access access = random_access(random);
        cache.read(access, true);
        cache.evict();
        ASSERT_EQ(cache.read(access, false).missing, 0);
    }
    Bytes held = 0;
    for (const std::size_t region : {0, 1})
        held += region_bytes - cache.read({"", Use::read, in_gm(region), region_bytes}, false).missing;
    EXPECT_LE(held, capacity);
    EXPECT_GT(held, capacity - 16 * kib);
}

}  // namespace
}  // namespace cubesim
