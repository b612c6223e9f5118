// The tilings of the quantizers and the grouped matmul against the vendor's own answers, as users are shown them.
#include <gtest/gtest.h>

#include "kernels/operator.hpp"
#include "tests/support/reference_data.hpp"

namespace cubesim {
namespace {

using test::Row;

/// The plan for a row, whose columns of these names are the operator's options.
Summary summary_for(const Operator& op, const Row& options) {
    Values values;
    for (const Field& field : op.fields()) {
        const auto option = options.find(std::string(field.name));
        if (option != options.end()) values.set(field.name, field.parse(option->second));
    }
    return op.plan({builtin_soc(options.at("soc"))}, op.call_for(values), {})->summary();
}

/// Compares every field that the row has a column for.
void expect_vendors_fields(const Summary& summary, const Row& row, Count line) {
    Row ours{{"kernel", std::string(summary.kernel)}, {"block_dim", std::to_string(summary.cores)}};
    for (const auto& [name, value] : summary.tiling) ours[std::string(name)] = std::to_string(value);
    for (const auto& [name, value] : ours) {
        if (row.contains(name)) {
            EXPECT_EQ(value, row.at(name)) << name << " on line " << line;
        }
    }
}

TEST(VendorTilings, DynamicQuantMatchesInEveryRow) {
    SKIP_WITHOUT_REFERENCE("data/tilings/dynamic_quant.csv");
    const Operator& op = operator_named("dynamic_quant");
    Count line = 1;
    for (const Row& row : test::reference_table("data/tilings/dynamic_quant.csv")) {
        ++line;
        if (row.at("tiling_key") == "refused") {
            EXPECT_THROW(summary_for(op, row), Refusal) << "line " << line;
        } else {
            expect_vendors_fields(summary_for(op, row), row, line);
        }
    }
    EXPECT_GT(line, 800);
}

TEST(VendorTilings, StaticQuantMatchesOrSaysThatTheTilingIsOurs) {
    SKIP_WITHOUT_REFERENCE("data/tilings/static_quant.csv");
    Count line = 1;
    for (Row row : test::reference_table("data/tilings/static_quant.csv")) {
        ++line;
        row["no_offset"] = row.at("has_offset") == "1" ? "0" : "1";
        row[row.at("kernel") == "by_rows" ? "rows_per_core" : "columns_per_core"] = row.at("block_factor");
        const Summary summary = summary_for(operator_named("static_quant"), row);
        if (summary.vendors) {
            expect_vendors_fields(summary, row, line);
        } else {
            EXPECT_TRUE(row.at("x_dtype") == "float32" || std::stoll(row.at("k")) < 32) << "line " << line;
        }
    }
    EXPECT_GT(line, 800);
}

TEST(VendorTilings, GroupedMatmulMatchesOrSaysThatTheTilingIsOurs) {
    SKIP_WITHOUT_REFERENCE("data/tilings/grouped_matmul.csv");
    Count line = 1;
    for (Row row : test::reference_table("data/tilings/grouped_matmul.csv")) {
        ++line;
        row["tuning_config"] = row.at("hint");
        if (row.extract("bias").mapped() == "1") row["bias_dtype"] = "int32";
        const Summary summary = summary_for(operator_named("grouped_matmul"), row);
        if (summary.vendors) {
            expect_vendors_fields(summary, row, line);
        } else {
            EXPECT_EQ(row.at("experts"), "1") << "line " << line;
        }
    }
    EXPECT_GT(line, 1000);
}

}  // namespace
}  // namespace cubesim
