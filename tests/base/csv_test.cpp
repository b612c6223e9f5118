#include "base/files/csv.hpp"

#include <gmock/gmock.h>

#include <random>
#include <sstream>

#include "base/error.hpp"
#include "base/error_statistics.hpp"

namespace cubesim {
namespace {

std::vector<CsvRow> rows_in(const std::string& text) {
    std::istringstream input(text);
    std::vector<CsvRow> rows;
    read_csv(input, {"m", [](const CsvRow& row) { return row.has_column("m"); }},
             [&](const CsvRow& row) { rows.push_back(row); });
    return rows;
}

std::string csv_refusal(const std::string& text) {
    try {
        rows_in(text);
        return "accepted";
    } catch (const InputError& error) {
        return error.what();
    }
}

TEST(Csv, AQuoteThatIsLeftOpenIsRefusedWithItsLine) {
    for (const std::string later : {"", "3,4,x\n", "3,4,\"second try\n", "3,4,\"closed\"\n5,6,x\n", "3,4,5 inch\"\n"}) {
        for (const std::string end : {"\n", "\r\n", "\r"}) {
            const std::string text = fmt::format("Title{0}m,k,note{0}{0}1,2,\"first try{0}{1}", end, later);
            EXPECT_THAT(csv_refusal(text), testing::ContainsRegex("line 4: .*quote.* left open")) << text;
        }
    }
    EXPECT_THAT(csv_refusal("m,k\n\"" + std::string(6 * mib, 'x')), testing::HasSubstr("quote left open"));
}

TEST(Csv, QuotesThatLoseNothingAreRead) {
    const std::vector<CsvRow> rows = rows_in("m,k,note\n1,2,a 5\" wafer\n3,4,\"two, \"\"long\"\"\nlines\"\n5,6,x");
    ASSERT_EQ(rows.size(), 3U);
    EXPECT_EQ(rows[0]["note"], "a 5\" wafer");
    EXPECT_EQ(rows[1]["note"], "two, \"long\"\nlines");
    EXPECT_EQ(rows[2].line, 5);
}

TEST(Csv, CellsBeyondTheHeadingsAreRefused) {
    for (const char* text : {"m,k,n\n1,2,3\n16,4,096,4,096\n", "m,k,n,\n1,2,3,\n16,7,168,64\n",
                             "m,k,n,note\n1,2,3,\n16,7,168,64,\n", "m;k;n\n1;2;3\n1;2;3;x\n"})
        EXPECT_THAT(csv_refusal(text), testing::HasSubstr("line 3: the row has more cells than headings")) << text;
    EXPECT_EQ(rows_in("m,k,n\n16,256,256,\n32,256,256,\n").size(), 2U);
    EXPECT_EQ(rows_in("m,k,n,\n16,256,256,a comment\n").size(), 1U);
}

TEST(Csv, JoinedTablesMustHaveTheSameColumns) {
    EXPECT_EQ(rows_in("\xEF\xBB\xBFm,k\n1,2\n\xEF\xBB\xBF\"M\",K\n3,4\n").size(), 2U);
    EXPECT_THAT(csv_refusal("m,k\n1,2\nk,m\n3,4\n"), testing::HasSubstr("line 3 is a second header"));
    EXPECT_THROW(rows_in("m,k,K\n1,2,3\n").front()["k"], InputError);
}

TEST(Csv, TotalsAndFootersAreRemarks) {
    for (const char* row :
         {"Total,3,4", ",,TOTAL:", "Average,3,4", "1,2,Total (2 rows)", "Made by hand,,", "# a, b, c, d"})
        EXPECT_TRUE(rows_in(std::string("name,m,k\n") + row).at(0).is_remark()) << row;
    for (const char* row : {"total_proj,3,4", "q,3,mean", "x,,"})
        EXPECT_FALSE(rows_in(std::string("name,m,k\n") + row).at(0).is_remark()) << row;
}

TEST(Csv, WhatIsWrittenReadsBackAcrossPieces) {
    std::mt19937 random(1);
    constexpr std::string_view letters = "ab,;\"\n";
    std::string text = "m,note\n";
    std::vector<std::string> notes(40'000, "x");
    for (std::string& note : notes) {
        for (int count = 0; count < 8; ++count) note += letters[random() % letters.size()];
        text += csv_line({"1", note += 'x'});
    }
    const std::vector<CsvRow> rows = rows_in(text);
    EXPECT_TRUE(std::ranges::equal(rows, notes, {}, [](const CsvRow& row) { return row["note"]; }));
}

TEST(Csv, TextStaysText) { EXPECT_EQ(csv_line({"=1+1", "-2.5", "a,\"b\"", "@x"}), "'=1+1,-2.5,\"a,\"\"b\"\"\",'@x\n"); }

TEST(ErrorStatistics, AreOfMagnitudes) {
    const ErrorStatistics statistics = error_statistics({-10, 1, 2, -3});
    EXPECT_EQ(std::tuple(statistics.mean, statistics.median, statistics.worst), std::tuple(4, 2.5, 10));
    EXPECT_NEAR(statistics.p90, 7.9, 1e-9);
}

}  // namespace
}  // namespace cubesim
