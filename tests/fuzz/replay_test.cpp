#include <gtest/gtest.h>

#include "base/text.hpp"
#include "tests/fuzz/targets.hpp"

namespace cubesim {
namespace {

TEST(Fuzz, TheSeedsAndWhatTheFuzzersFoundAreParsedOrRefused) {
    Count cases = 0;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(CUBESIM_FUZZ_CASES)) {
        if (!entry.is_regular_file()) continue;
        EXPECT_NO_THROW(
            test::parse_as(entry.path().parent_path().filename().string(), read_text_file(entry.path(), mib)))
            << entry.path();
        ++cases;
    }
    EXPECT_GE(cases, 6);
}

}  // namespace
}  // namespace cubesim
