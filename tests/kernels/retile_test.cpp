#include <set>

#include "base/error.hpp"
#include "kernels/quant_matmul/choose_tiling.hpp"
#include "kernels/quant_matmul/retile.hpp"
#include "kernels/quant_matmul/tiling_rules.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/programs.hpp"

namespace cubesim {
namespace {

const Problem layer{.m = 4096, .k = 4096, .n = 4096, .bias_dtype = DType::int32};

TEST(Retile, AnIllegalTilingIsRefusedWithTheBufferAndItsBytes) {
    for (const auto& [tile, words] : {std::pair{"base_m=256,base_n=256", "262144 bytes of L0C, and there are 131072"},
                                      {"base_m=128,base_n=256,base_k=256", "131072 bytes of L0B, and there are 65536"},
                                      {"step_ka=16,step_kb=16", "of L1, and there are 524288"},
                                      {"base_m=16,base_n=512", "2048 bytes of bias table, and there are 1024"},
                                      {"base_n=48", "base_n must be a positive multiple of 32"},
                                      {"used_cores=21", "used_cores must be from 1 to 20"},
                                      {"kernel=pertoken_opt", "cannot compute this problem"},
                                      {"colour=3", "colour is not a field"}}) {
        EXPECT_THAT([tile = tile] { test::tiling_for(load_soc("910B3"), layer, tile); },
                    test::throws_with<InputError>(words));
    }
}

TEST(Retile, FieldsThatAreNotGivenFollow) {
    const Tiling tiling = test::tiling_for(load_soc("910B3"), layer, "base_m=64,base_n=64");
    EXPECT_EQ(std::tuple(tiling.single_core_m, tiling.single_core_n, tiling.base_k), std::tuple(64, 64, 512));
    EXPECT_GE(tiling.m_tile_cnt_l2 * tiling.m_tile_block, 64);
}

TEST(Retile, AKernelThatIsNamedRunsOrIsRefused) {
    const Problem sums{.m = 16, .k = 8192, .n = 256, .x2_scale_dtype = DType::float32, .out_dtype = DType::int32};
    const Tiling split = test::tiling_for(load_soc("910B3"), sums, "kernel=cube_split_k");
    EXPECT_EQ(std::pair(split.kernel, split.single_core_k), std::pair(Kernel::cube_split_k, Elements{4096}));
    EXPECT_THAT([] { test::tiling_for(load_soc("910B3"), layer, "kernel=cube_split_k"); },
                test::throws_with<InputError>("cube_split_k cannot compute"));
    const Problem wide{.m = 16, .k = 256, .n = 256, .transpose_x2 = true};
    EXPECT_EQ(test::tiling_for(load_soc("310P3"), wide, "kernel=v200_general_clean").kernel,
              Kernel::v200_general_clean);
}

TEST(Retile, AnyKernelInPlaceOfAnyOtherGivesTheSameBitsOrAFault) {
    std::mt19937_64 random(4);
    std::set<std::pair<Kernel, Kernel>> pairs;
    for (int run = 0; run < 400; ++run) {
        const Soc soc = load_soc(run % 3 == 0 ? "310P3" : "910B3");
        const Problem problem = test::random_problem(soc, random, 150);
        const TilerCase launched(as_launched(problem, soc), soc);
        const Tiling original =
            run % 2 == 0 ? test::tiling_for(soc, problem) : test::random_tiling(soc, problem, random);
        for (const Variant& variant : variants) {
            const Retiled changed = retile(launched, original, {.kernel = variant.kernel});
            pairs.emplace(original.kernel, variant.kernel);
            if (changed.fault || variant.kernel == original.kernel) continue;
            ASSERT_TRUE(test::matches_reference(soc, test::random_inputs(problem, run, false), changed.tiling));
        }
    }
    EXPECT_EQ(pairs.size(), variants.size() * variants.size());
}

TEST(Retile, WildValuesGiveALegalTilingOrAFault) {
    constexpr std::array<Count, 12> values{-1,       0, 1, 2, 3, 16, 32, 96, 1024, largest_l1_field, largest_field,
                                           1LL << 62};
    std::mt19937_64 random(5);
    Count legal = 0;
    for (int run = 0; run < 400; ++run) {
        const Soc soc = load_soc(run % 3 == 0 ? "310P3" : "910B3");
        const TilerCase problem(as_launched(test::random_problem(soc, random, 3000), soc), soc);
        const Tiling vendors = choose_tiling(problem, {}).tiling;
        for (int draw = 0; draw < 100; ++draw) {
            TileChanges changes{.kernel = variants[random() % variants.size()].kernel};
            for (const TilingField& field : tiling_fields()) {
                if (field.is_read_by(*changes.kernel) && random() % 8 == 0)
                    changes.fields.push_back({field.member, values[random() % values.size()]});
            }
            const Retiled changed = retile(problem, vendors, changes);
            if (changed.fault) continue;
            ++legal;
            ASSERT_EQ(tiling_fault(problem, with_fitting_l0c(problem, changed.tiling)), std::nullopt)
                << to_text(changes);
        }
    }
    EXPECT_GT(legal, 500);
}

TEST(Bank, AnEntryIsReadBackAndAppliesOnlyToItsProblem) {
    const Soc soc = load_soc("910B3");
    const TilerCase problem({.m = 16, .k = 256, .n = 512}, soc);
    Bank bank;
    bank.add_text(
        "\r\n" +
            bank_entry(problem, {.n_dim = 4, .n_l0 = 4, .k_l0 = 2, .k_al1 = 4, .k_bl1 = 4, .db_al1 = 2, .db_bl1 = 2}),
        "bank");
    const TilingChoice choice = choose_tiling(problem, bank);
    EXPECT_EQ(std::tuple(choice.path, choice.tiling.base_n, choice.tiling.base_k, choice.tiling.used_cores),
              std::tuple(TilingPath::bank, 64, 64, 4));
    EXPECT_EQ(choose_tiling(TilerCase({.m = 32, .k = 256, .n = 512}, soc), bank).path, TilingPath::generic);
    EXPECT_THAT([&] { bank.add_text("\n{\"op\": 1}", "mine.json"); },
                test::throws_with<InputError>("mine.json: line 2"));
}

}  // namespace
}  // namespace cubesim
