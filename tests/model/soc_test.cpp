#include "model/chip/soc.hpp"

#include <gmock/gmock.h>

#include "base/error.hpp"
#include "model/chip/soc_parameters.hpp"
#include "tests/support/reference_data.hpp"

namespace cubesim {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Soc, NamesIgnoreCaseAndPrefix) {
    EXPECT_EQ(load_soc("910b4-1").name, "Ascend910B4-1");
    EXPECT_EQ(load_soc("ASCEND310p3").family, Family::atlas_310p);
    EXPECT_THAT([] { load_soc("H100"); }, ThrowsMessage<InputError>(HasSubstr("unknown SoC")));
    EXPECT_THAT([] { load_soc("910b-mine.toml"); }, ThrowsMessage<InputError>(HasSubstr("description file")));
}

TEST(Soc, AFamilysNameSaysWhichChipsItMayMeanOrThatItIsNotModelled) {
    const std::vector<std::pair<const char*, const char*>> answers{
        {"310P", "may mean Ascend310P1, Ascend310P3, Ascend310P5, Ascend310P7."},
        {"Atlas 300I Duo", "may mean Ascend310P1"},
        {"Ascend910B", "Ascend910B4-1; CANN's own Ascend910B is a first-generation chip"},
        {"Atlas 800I A2", "may mean Ascend910B1"},
        {"910c", "may mean Ascend910_9362"},
        {"ascend910_93", "may mean Ascend910_9362"},
        {"A3", "may mean Ascend910_9362"},
        {"310B4", "310B family, which is not modelled"},
        {"Atlas 200I DK A2", "310B family, which is not modelled"},
        {"950", "950 family, which is not modelled"},
        {"Ascend910_9589", "950 family, which is not modelled"},
        {"910ProB", "first-generation Ascend 910, which is not modelled"},
    };
    for (const auto& answer : answers)
        EXPECT_THAT([&] { load_soc(answer.first); }, ThrowsMessage<InputError>(HasSubstr(answer.second)));
}

TEST(Soc, EveryDescriptionGivesEveryParameterItsEvidenceAndReadsBack) {
    for (const std::string& name : builtin_soc_names()) {
        const Soc soc = load_soc(name);
        const Soc again = parse_soc(describe_soc(soc), name);
        EXPECT_EQ(soc.evidence, again.evidence) << name;
        for (const Parameter& parameter : soc_parameters()) {
            EXPECT_TRUE(soc.evidence.contains(parameter.key)) << name << " " << parameter.key;
            EXPECT_EQ(parameter.of(soc), parameter.of(again)) << name << " " << parameter.key;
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

TEST(Soc, AVersionOneFileIsConvertedWhereAParametersMeaningChanged) {
    const Soc base = load_soc("910B2");
    const std::string head = "format_version = 1\nbase = '910B2'\n[fitted]\n";
    const Soc as_shipped = parse_soc(head +
                                         "miss_bytes_per_cycle = 80.94\nrow_cycles = 4.982\nstrip_cycles = 30.79\n"
                                         "block_setup_cycles = 2692\nsetup_us = 5.942\nstatic_setup_us = 0.25",
                                     "f");
    for (const Parameter& parameter : soc_parameters())
        EXPECT_DOUBLE_EQ(parameter.of(as_shipped), parameter.of(base)) << parameter.key;
    EXPECT_EQ(as_shipped.upgrade_notes.size(), 6);

    const Soc slower = parse_soc(head + "setup_us = 11.884\nmiss_bytes_per_cycle = 40\nstatic_setup_us = 900", "f");
    EXPECT_DOUBLE_EQ(slower.code_line_ns, 2 * base.code_line_ns);
    EXPECT_NEAR(slower.miss_line_ns, 512.0 / 40 / 1.8, 1);
    EXPECT_EQ(slower.static_start_share, 1);
    EXPECT_THAT(describe_soc(slower), HasSubstr("setup_us = 11.884 became code_line_ns"));

    const Soc again = parse_soc(describe_soc(slower), "f");
    EXPECT_EQ(again.code_line_ns, slower.code_line_ns);
    EXPECT_EQ(again.row_cycles, slower.row_cycles);
    EXPECT_TRUE(again.upgrade_notes.empty());
}

TEST(Soc, AVersionTwoFileIsConvertedWhereAParametersMeaningChanged) {
    const Soc base = load_soc("910B2");
    const std::string head = "format_version = 2\nbase = '910B2'\n[fitted]\n";
    const Soc as_shipped = parse_soc(head +
                                         "load_latency = 384.5\nrow_cycles = 2.67\nunaligned_row_cycles = 7.699\n"
                                         "l2_read_bytes_per_cycle = 2700\nstore_latency = 150\ncode_line_ns = 23.57",
                                     "f");
    for (const Parameter& parameter : soc_parameters())
        EXPECT_DOUBLE_EQ(parameter.of(as_shipped), parameter.of(base)) << parameter.key;

    const Soc slower = parse_soc(head + "load_latency = 769\ndram_gb_s = 1000", "f");
    EXPECT_DOUBLE_EQ(slower.load_latency, 2 * base.load_latency);
    EXPECT_DOUBLE_EQ(slower.busy_latency, 2 * base.busy_latency);
    EXPECT_EQ(slower.dram_gb_s, 1000);
    EXPECT_THAT(describe_soc(slower), HasSubstr("From version 2: load_latency = 769 became busy_latency"));
    EXPECT_EQ(parse_soc(describe_soc(slower), "f").load_latency, slower.load_latency);
    EXPECT_TRUE(parse_soc(head + "dram_gb_s = 1000", "f").upgrade_notes.empty());
}

TEST(Soc, ARetiredParameterSaysWhatReplacedIt) {
    Soc soc = load_soc("910B2");
    EXPECT_THAT([&] { set_parameters(soc, "setup_us=9"); }, ThrowsMessage<InputError>(HasSubstr("by code_line_ns")));
    EXPECT_THAT([&] { set_parameters(soc, "strip_cycles=9"); }, ThrowsMessage<InputError>(HasSubstr("miss_line_ns")));
    EXPECT_THAT([] { parse_soc("format_version = 2\nbase = '910B2'\n[fitted]\nblock_setup_cycles = 1", "f"); },
                ThrowsMessage<InputError>(HasSubstr("by scalar_cycles")));
}

TEST(Soc, MistakesNameTheFileAndTheCause) {
    const auto refuses = [](const std::string& text, const char* cause) {
        EXPECT_THAT([&] { parse_soc(text, "my.toml"); },
                    ThrowsMessage<InputError>(testing::AllOf(HasSubstr("my.toml"), HasSubstr(cause))));
    };
    const std::string head = "format_version = 1\nbase = '910B2'\n";
    refuses("base = '910B2'", "format_version");
    refuses("format_version = 4\nbase = '910B2'", "format_version");
    refuses("format_version = 1", "base");
    refuses(head + "[chip]\ncores = 3", "no figure 'cores'");
    refuses(head + "[chip]\ncube_cores = 0", "cube_cores must be from");
    refuses(head + "[chip]\ncube_cores = 2.5", "whole number");
    refuses(head + "[chip]\nclock_mhz = nan", "clock_mhz");
    refuses(head + "[fitted]\nsetup_us = nan", "setup_us");
    refuses(head + "[chip", "line 3");
}

TEST(Soc, MatchesTheVendorsPlatformFiles) {
    SKIP_WITHOUT_REFERENCE("data/socs.csv");
    const auto rows = test::reference_table("data/socs.csv");
    EXPECT_EQ(rows.size(), builtin_soc_names().size());
    for (const test::Row& row : rows) {
        const Soc soc = load_soc(row.at("soc"));
        for (const Parameter& parameter : soc_parameters()) {
            const std::string key(parameter.key);
            const bool configured = soc.evidence.at(key) == Evidence::chip && row.contains(key) && !row.at(key).empty();
            if (configured && !(soc.is_310p() && key == "vector_cores")) {
                EXPECT_EQ(parameter.of(soc), std::stod(row.at(key))) << soc.name << " " << key;
            }
        }
    }
}

}  // namespace
}  // namespace cubesim
