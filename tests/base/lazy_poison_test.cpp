#include "base/host/lazy_poison.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <vector>

namespace cubesim {
namespace {

Count mappings_of_this_process() {
    std::ifstream maps("/proc/self/maps");
    return std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
}

TEST(LazyPoison, LeavesTheProgramMostOfItsMappingsAndStillPoisons) {
    const Count before = mappings_of_this_process();
    std::vector<Tensor> outputs(2600);
    for (Tensor& output : outputs) output = bytes_poisoned_after(64, 260 * kib);
    EXPECT_LT(mappings_of_this_process() - before, 4800);
    for (const Tensor& output : {outputs.front(), outputs.back()})
        EXPECT_EQ(std::ranges::count(output.bytes.subspan(64), std::byte{}), 0);
}

}  // namespace
}  // namespace cubesim
