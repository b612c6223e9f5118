// The main of every test program. With QUICK_TESTS set, it skips the suites whose names end in "Slow".
#include <gtest/gtest.h>

#include <cstdlib>
#include <string_view>

namespace {

class SlowTestSkipper final : public testing::EmptyTestEventListener {
    void OnTestStart(const testing::TestInfo& test) override {
        if (std::string_view(test.test_suite_name()).ends_with("Slow")) GTEST_SKIP() << "slow: scripts/test --all";
    }
};

}  // namespace

int main(int argc, char** argv) {
    testing::InitGoogleTest(&argc, argv);
    if (std::getenv("QUICK_TESTS") != nullptr)
        testing::UnitTest::GetInstance()->listeners().Append(new SlowTestSkipper);
    return RUN_ALL_TESTS();
}
