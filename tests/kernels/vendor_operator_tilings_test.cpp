// The tilings of the quantizers and the grouped matmul against the vendor's own answers, as users are shown them.
#include <gtest/gtest.h>

#include "kernels/operator.hpp"
#include "tests/support/golden_answers.hpp"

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
    return op.plan({builtin_soc(options.at("soc"))}, op.call_from_fields(values), {})->summary();
}

Summary static_quant_summary(Row row) {
    row["no_offset"] = row.at("has_offset") == "1" ? "0" : "1";
    return summary_for(operator_named("static_quant"), row);
}

Summary grouped_summary(Row row) {
    row["tuning_config"] = row.at("hint");
    if (row.extract("bias").mapped() == "1") row["bias_dtype"] = "int32";
    return summary_for(operator_named("grouped_matmul"), row);
}

Summary listed_summary(Row row) {
    row["tensor_lists"] = "1";
    return summary_for(operator_named("grouped_matmul"), row);
}

Summary grouped_swiglu_summary(Row row) {
    row["tensor_lists"] = row.at("tensor_list");
    return summary_for(operator_named("grouped_swiglu"), row);
}

Summary a4w4_summary(Row row) {
    row["x1_dtype"] = row["x2_dtype"] = "int4";
    row["x2_scale_dtype"] = row.extract("scale_dtype").mapped();
    if (row.at("bias_dtype").empty()) row.erase("bias_dtype");
    return summary_for(operator_named("quant_matmul"), row);
}

Summary int4_swiglu_summary(Row row) {
    row["soc"] = row.at("cube_cores") == "20" ? "910B3" : "910B2";
    row["x2_dtype"] = "int4";
    return summary_for(operator_named("grouped_swiglu"), row);
}

Row tiling_in(const Summary& summary) {
    Row ours{{"kernel", std::string(summary.kernel)}, {"block_dim", std::to_string(summary.cores)}};
    for (const auto& [name, value] : summary.tiling) ours[std::string(name)] = std::to_string(value);
    return ours;
}

/// Only a kernel, "refused" or "not modelled", if there is no tiling.
Row fused_tiling(std::string_view op, Row row) {
    row["m"] = row.at("rows");
    row["k"] = row.at(row.contains("n") ? "n" : "length");
    if (row.contains("beta")) row["has_beta"] = row.at("beta");
    if (row.contains("groups") && row.at("groups") != "0") row["experts"] = row.at("groups");
    try {
        return tiling_in(summary_for(operator_named(op), row));
    } catch (const Refusal&) {
        return {{"kernel", "refused"}};
    } catch (const NotModelled&) {
        return {{"kernel", "not modelled"}};
    }
}

/// Compares every field that the row has a column for.
void expect_vendors_fields(const Summary& summary, const Row& row, Count line) {
    for (const auto& [name, value] : tiling_in(summary)) {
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
        row[row.at("kernel") == "by_rows" ? "rows_per_core" : "columns_per_core"] = row.at("block_factor");
        const Summary summary = static_quant_summary(row);
        if (summary.vendors) {
            expect_vendors_fields(summary, row, line);
        } else {
            EXPECT_TRUE(row.at("x_dtype") == "float32" || std::stoll(row.at("k")) < 32) << "line " << line;
        }
    }
    EXPECT_GT(line, 800);
}

TEST(VendorTilings, TheGroupedMatmulWithAnInt4WeightMatchesInEveryRow) {
    SKIP_WITHOUT_REFERENCE("data/tilings/grouped_a8w4.csv");
    Count line = 1;
    for (Row row : test::reference_table("data/tilings/grouped_a8w4.csv")) {
        row["soc"] = row.at("cube_cores") == "20" ? "910B3" : "910B2";
        row["x2_dtype"] = "int4";
        ++line;
        if (row.at("kernel") == "refused") {
            EXPECT_THROW(summary_for(operator_named("grouped_matmul"), row), Refusal) << "line " << line;
        } else {
            expect_vendors_fields(summary_for(operator_named("grouped_matmul"), row), row, line);
        }
    }
    EXPECT_GT(line, 100);
}

TEST(VendorTilings, GroupedMatmulMatchesOrSaysThatTheTilingIsOurs) {
    SKIP_WITHOUT_REFERENCE("data/tilings/grouped_matmul.csv");
    Count line = 1;
    for (const Row& row : test::reference_table("data/tilings/grouped_matmul.csv")) {
        ++line;
        const Summary summary = grouped_summary(row);
        if (summary.vendors) {
            expect_vendors_fields(summary, row, line);
        } else {
            EXPECT_EQ(row.at("experts"), "1") << "line " << line;
        }
    }
    EXPECT_GT(line, 1000);
}

TEST(VendorTilings, TheFusedVectorOperatorsMatchOrAreNotModelled) {
    for (const std::string op : {"dequant_swiglu", "add_rms_norm_quant"}) {
        const std::string table = "data/tilings/" + op + ".csv";
        SKIP_WITHOUT_REFERENCE(table);
        Count line = 1;
        for (Row row : test::reference_table(table)) {
            ++line;
            const std::string variant = row.at("variant");
            row["kernel"] = variant == "long_row" || variant == "row_pipelined" ? "not modelled" : variant;
            row["block_dim"] = row["used_cores"] = row.at("cores");
            for (const auto& [name, value] : fused_tiling(op, row)) EXPECT_EQ(value, row.at(name)) << op << line;
        }
        EXPECT_GT(line, 250);
    }
}

TEST(VendorTilings, A4w4MatchesInEveryRow) {
    SKIP_WITHOUT_REFERENCE("data/tilings/a4w4.csv");
    Count line = 1;
    for (const Row& row : test::reference_table("data/tilings/a4w4.csv"))
        expect_vendors_fields(a4w4_summary(row), row, ++line);
    EXPECT_GT(line, 300);
}

TEST(GoldenAnswers, A4w4Tilings) {
    test::expect_golden_answers({"data/tilings/a4w4.csv", "bias_dtype"},
                                [](const Row& row) { return tiling_in(a4w4_summary(row)); });
}

TEST(GoldenAnswers, TheFusedVectorOperatorsTilings) {
    test::expect_golden_answers({"data/tilings/dequant_swiglu.csv", "swiglu_mode"},
                                [](const Row& row) { return fused_tiling("dequant_swiglu", row); });
    test::expect_golden_answers({"data/tilings/add_rms_norm_quant.csv", "beta"},
                                [](const Row& row) { return fused_tiling("add_rms_norm_quant", row); });
}

TEST(VendorTilings, TheFusedMatmulAndTensorListsMatchInEveryRow) {
    SKIP_WITHOUT_REFERENCE("data/tilings/grouped_swiglu.csv");
    for (const auto& [table, summary_of] : {std::pair{"data/tilings/grouped_swiglu.csv", &grouped_swiglu_summary},
                                            {"data/tilings/grouped_matmul_lists.csv", &listed_summary}}) {
        Count line = 1;
        for (Row row : test::reference_table(table)) {
            row["kernel"] = row.at("variant");
            row["block_dim"] = row.at("cube_cores");
            expect_vendors_fields(summary_of(row), row, ++line);
        }
        EXPECT_GT(line, 100) << table;
    }
}

TEST(VendorTilings, TheFusedInt4MatmulMatchesInEveryRow) {
    SKIP_WITHOUT_REFERENCE("data/tilings/swiglu_a8w4.csv");
    Count line = 1;
    for (Row row : test::reference_table("data/tilings/swiglu_a8w4.csv")) {
        row["chunk_rows"] = row.at("window_rows");
        row["step_ka"] = row["step_kb"] = row.at("step_k");
        expect_vendors_fields(int4_swiglu_summary(row), row, ++line);
    }
    EXPECT_GT(line, 100);
}

TEST(GoldenAnswers, TheOtherOperatorsTilings) {
    test::expect_golden_answers({"data/tilings/dynamic_quant.csv", "smoothed"}, [](const Row& row) {
        try {
            return tiling_in(summary_for(operator_named("dynamic_quant"), row));
        } catch (const Refusal&) {
            return Row();
        }
    });
    test::expect_golden_answers({"data/tilings/static_quant.csv", "per_tensor"},
                                [](const Row& row) { return tiling_in(static_quant_summary(row)); });
    test::expect_golden_answers({"data/tilings/grouped_matmul.csv", "group_list_type"},
                                [](const Row& row) { return tiling_in(grouped_summary(row)); });
    test::expect_golden_answers({"data/tilings/grouped_swiglu.csv", "tensor_list"},
                                [](const Row& row) { return tiling_in(grouped_swiglu_summary(row)); });
    test::expect_golden_answers({"data/tilings/grouped_matmul_lists.csv", "per_token"},
                                [](const Row& row) { return tiling_in(listed_summary(row)); });
    test::expect_golden_answers({"data/tilings/swiglu_a8w4.csv", "experts", "cube_cores"},
                                [](const Row& row) { return tiling_in(int4_swiglu_summary(row)); });
}

}  // namespace
}  // namespace cubesim
