#include "model/chip/soc.hpp"

#include <gmock/gmock.h>

#include "base/error.hpp"
#include "model/chip/soc_figures.hpp"
#include "tests/support/reference_data.hpp"

namespace cubesim {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Soc, NamesIgnoreCaseAndPrefix) {
    EXPECT_EQ(load_soc("910b4-1").name, "Ascend910B4-1");
    EXPECT_EQ(load_soc("ASCEND310p3").family, Family::atlas_310p);
    EXPECT_THAT([] { load_soc("Ascend910B"); }, ThrowsMessage<InputError>(HasSubstr("unknown SoC")));
}

TEST(Soc, EveryDescriptionGivesEveryFigureItsEvidenceAndReadsBack) {
    for (const std::string& name : builtin_soc_names()) {
        const Soc soc = load_soc(name);
        const Soc again = parse_soc(describe_soc(soc), name);
        EXPECT_EQ(soc.evidence, again.evidence) << name;
        for (const Figure& figure : soc_figures()) {
            EXPECT_TRUE(soc.evidence.contains(figure.key)) << name << " " << figure.key;
            EXPECT_EQ(figure.of(soc), figure.of(again)) << name << " " << figure.key;
        }
    }
}

TEST(Soc, AVersionOneFileHoldsOnlyItsDifferences) {
    const Soc soc = parse_soc(
        "\xEF\xBB\xBF"
        "format_version = 1\r\nbase = '910B2'\r\n[measured]\r\ndram_gb_s = 1000\r\n",
        "f");
    EXPECT_EQ(soc.dram_gb_s, 1000);
    EXPECT_EQ(soc.evidence.at("dram_gb_s"), Evidence::measured);
    EXPECT_EQ(soc.cube_cores, 24);
}

TEST(Soc, MistakesNameTheFileAndTheCause) {
    const auto refuses = [](const std::string& text, const char* cause) {
        EXPECT_THAT([&] { parse_soc(text, "my.toml"); },
                    ThrowsMessage<InputError>(testing::AllOf(HasSubstr("my.toml"), HasSubstr(cause))));
    };
    const std::string head = "format_version = 1\nbase = '910B2'\n";
    refuses("base = '910B2'", "format_version");
    refuses("format_version = 1", "base");
    refuses(head + "[chip]\ncores = 3", "no figure 'cores'");
    refuses(head + "[chip]\ncube_cores = 0", "cube_cores must be from");
    refuses(head + "[chip]\ncube_cores = 2.5", "whole number");
    refuses(head + "[chip]\nclock_mhz = nan", "clock_mhz");
    refuses(head + "[chip", "line 3");
}

TEST(Soc, MatchesTheVendorsPlatformFiles) {
    SKIP_WITHOUT_REFERENCE("data/socs.csv");
    const auto rows = test::reference_table("data/socs.csv");
    EXPECT_EQ(rows.size(), builtin_soc_names().size());
    for (const test::Row& row : rows) {
        const Soc soc = load_soc(row.at("soc"));
        for (const Figure& figure : soc_figures()) {
            const std::string key(figure.key);
            const bool configured = soc.evidence.at(key) == Evidence::chip && row.contains(key) && !row.at(key).empty();
            if (configured && !(soc.is_310p() && key == "vector_cores")) {
                EXPECT_EQ(figure.of(soc), std::stod(row.at(key))) << soc.name << " " << key;
            }
        }
    }
}

}  // namespace
}  // namespace cubesim
