// The tilers against the vendor's own answers, called directly with each row's buffer sizes and formats.
#include <gtest/gtest.h>

#include "kernels/quant_matmul/tilers/vendor_tiling.hpp"
#include "kernels/quant_matmul/tiling_rules.hpp"
#include "tests/support/golden_answers.hpp"

namespace cubesim {
namespace {

using test::Row;

Count number(const Row& row, const std::string& column) { return std::stoll(row.at(column)); }

Soc row_soc(const Row& row) {
    static std::map<std::string, Soc> known;
    if (!known.contains(row.at("soc"))) known[row.at("soc")] = load_soc(row.at("soc"));
    Soc soc = known[row.at("soc")];
    soc.cube_cores = number(row, "cube_cores");
    soc.l1_bytes = number(row, "l1_bytes");
    soc.l2_bytes = number(row, "l2_bytes");
    soc.l0c_bytes = number(row, "l0c_bytes");
    soc.ub_bytes = number(row, "ub_bytes");
    return soc;
}

TilerCase row_case(const Row& row, const Soc& soc) {
    const auto format = [&](const char* column) { return row.at(column) == "nz" ? Format::nz : Format::nd; };
    const std::string& bias = row.at("bias_dtype");
    TilerCase problem({.m = number(row, "m"),
                       .k = number(row, "k"),
                       .n = number(row, "n"),
                       .x1_batch = {number(row, "batch_a")},
                       .x2_batch = {number(row, "batch_b")},
                       .transpose_x1 = number(row, "trans_a") != 0,
                       .transpose_x2 = number(row, "trans_b") != 0,
                       .x1_format = format("x1_format"),
                       .x2_format = format("x2_format"),
                       .x2_scale_dtype = parse_dtype(row.at("scale_dtype")),
                       .per_channel = number(row, "per_tensor") == 0,
                       .per_token = number(row, "per_token") != 0,
                       .bias_dtype = bias == "none" ? std::nullopt : std::optional(parse_dtype(bias)),
                       .out_dtype = parse_dtype(row.at("out_dtype"))},
                      soc);
    problem.family_known = number(row, "soc_family_known") != 0;
    return problem;
}

TilerPlan row_plan(const Row& row) {
    const auto field = [&](const char* name) { return number(row, std::string("plan_") + name); };
    return {field("batch_dim"), field("m_dim"),  field("n_dim"),  field("k_dim"), field("m_l0"),
            field("n_l0"),      field("k_l0"),   field("k_al1"),  field("k_bl1"), field("m_al1"),
            field("n_bl1"),     field("db_al1"), field("db_bl1"), field("db_l0c")};
}

Row fields_of(const TilingChoice& choice) {
    Row ours{{"path", std::string(name_of(choice.path))},
             {"kernel", std::string(name_of(choice.tiling.kernel))},
             {"block_dim", std::to_string(choice.tiling.used_cores)}};
    for (const TilingField& field : tiling_fields())
        ours[std::string(field.name)] = std::to_string(choice.tiling.*field.member);
    return ours;
}

std::string differences(const Row& row, const TilingChoice& choice) {
    std::string text;
    for (const auto& [name, value] : fields_of(choice)) {
        if (!row.at(name).empty() && row.at(name) != value)
            text.append(" ").append(name).append("=").append(value).append("/").append(row.at(name));
    }
    return text;
}

TEST(VendorTilings, EveryRowMatchesInEveryField) {
    SKIP_WITHOUT_REFERENCE("data/vendor_tilings.csv");
    Count line = 1;
    for (const Row& row : test::reference_table("data/vendor_tilings.csv")) {
        const Soc soc = row_soc(row);
        const TilerCase problem = row_case(row, soc);
        Bank bank;
        if (!row.at("plan_m_dim").empty()) bank.add(problem, row_plan(row));
        ++line;
        const TilingChoice choice = vendor_tiling(problem, bank);
        EXPECT_EQ(unsafe_tiling_fault(problem, choice.tiling), std::nullopt) << "line " << line;
        EXPECT_EQ(differences(row, choice), "") << "ours/vendor's on line " << line << ", " << row.at("path");
    }
    EXPECT_GT(line, 7000);
}

TEST(GoldenAnswers, TheMatmulsTilings) {
    // A row with a plan holds an entry of the vendor's banks, which is not ours to store.
    const auto has_no_plan = [](Row& row) { return row.at("plan_m_dim").empty(); };
    test::expect_golden_answers({.table = "data/vendor_tilings.csv", .last_column = "per_token", .admit = has_no_plan},
                                [](const Row& row) {
                                    const Soc soc = row_soc(row);
                                    return fields_of(vendor_tiling(row_case(row, soc), Bank()));
                                });
}

TEST(VendorTilings, TheShippedBanksLoadAndHoldTheirRows) {
    SKIP_WITHOUT_REFERENCE("data/banks");
    const std::vector<Row> rows = test::reference_table("data/vendor_tilings.csv");
    for (const std::string name : {"Ascend910B2", "Ascend910B3"}) {
        const Soc soc = load_soc(name);
        Bank bank;
        bank.add_file(test::reference_path("data/banks") / bank_file_name(soc));
        std::size_t found = 0;
        for (const Row& row : rows) {
            if (!row.at("source").starts_with(name + "_" + std::to_string(soc.cube_cores))) continue;
            EXPECT_EQ(bank.find(row_case(row, soc)), row_plan(row)) << row.at("source");
            ++found;
        }
        EXPECT_GE(found, bank.size()) << name;
    }
}

}  // namespace
}  // namespace cubesim
