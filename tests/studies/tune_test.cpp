#include "studies/tune/tune.hpp"

#include <set>

#include "base/text.hpp"
#include "kernels/quant_matmul/retile.hpp"
#include "kernels/quant_matmul/tilers/bank.hpp"
#include "kernels/quant_matmul/tiling_rules.hpp"
#include "studies/run/planning.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/scratch_folder.hpp"

namespace cubesim {
namespace {

Request request_for(const std::string& fields) {
    Request request;
    for (const auto& [name, value] : parse_settings(fields, "fields")) set_field(request, name, value);
    return request;
}

MatmulPlan matmul_plan_of(const Request& request) { return dynamic_cast<const MatmulPlan&>(*make_plan(request)); }

TEST(Tune, NoTilingBeatsItsLowerBound) {
    std::mt19937_64 random(6);
    for (int run = 0; run < 500; ++run) {
        const Soc soc = load_soc(run % 3 == 0 ? "310P3" : "910B2");
        MatmulPlan plan(soc, test::random_problem(soc, random, run % 10 == 0 ? 1500 : 300));
        plan.choice.tiling =
            run % 5 == 0 ? test::tiling_for(soc, plan.problem) : test::random_tiling(soc, plan.problem, random);
        const TimingOptions options{.warm_weights = run % 4 == 0, .static_graph = run % 7 == 0};
        ASSERT_LE(time_bound(plan.launched(), plan.choice.tiling, options).min_us,
                  simulate_timing(plan, options).duration_us)
            << test::describe(plan.problem, plan.choice.tiling);
    }
}

/// Every combination of kernel, block, L1 step, L0C buffers and cores, with none of the search's own code.
double exhaustive_best_us(const Request& request) {
    MatmulPlan plan = matmul_plan_of(request);
    const TilerCase problem = plan.launched();
    std::set<Tiling> all;
    for (const Kernel kernel : kernels_for(problem)) {
        for (Elements m = 16; m < problem.m + 16; m += 16) {
            for (Elements n = 16; n < problem.n + 32; n += 16) {
                for (Elements k = 32; k < problem.k + 32; k *= 2) {
                    for (const char* more : {"", ",step_ka=1,step_kb=1", ",step_ka=2,step_kb=2", ",db_l0c=1",
                                             ",db_l0c=2", ",used_cores=1", ",used_cores=2", ",used_cores=4"}) {
                        const std::string tile =
                            fmt::format("kernel={},base_m={},base_n={},base_k={}{}", name_of(kernel), m, n, k, more);
                        const Retiled varied =
                            retile(problem, plan.choice.tiling, parse_tile(parse_settings(tile, "tile"), kernel));
                        if (!varied.fault) all.insert(varied.tiling);
                    }
                }
            }
        }
    }
    double best = HUGE_VAL;
    for (const Tiling& tiling : all) {
        plan.choice.tiling = tiling;
        best = std::min(best, simulate_timing(plan).duration_us);
    }
    return best;
}

TEST(TuneSearchSlow, ComesWithinOnePercentOfAnExhaustiveOne) {
    for (const char* fields :
         {"m=48,k=512,n=256", "m=20,k=256,n=192,per_token=1,out_dtype=bf16",
          "m=64,k=256,n=128,out_dtype=bf16,bias_dtype=fp32", "m=48,k=256,n=96,soc=310P3,transpose_x2=1"}) {
        const Request request = request_for(fields);
        const double found = tune(request, {}).by_size.front().best().duration_us;
        const double best = exhaustive_best_us(request);
        EXPECT_LE(found, 1.01 * best) << fields;
        std::printf("%s: %.4f of the exhaustive search's time\n", fields, found / best);
    }
}

TEST(TuneSearch, TheWinnerReplaysAndAnEmittedBankGivesIt) {
    const test::ScratchFolder folder;
    const std::filesystem::path bank = folder.path / "bank.json";
    for (const char* fields :
         {"m=16,k=1024,n=1024,per_token=1,out_dtype=bf16", "m=40,k=700,n=900,out_dtype=int32",
          "m=100,k=512,n=300,out_dtype=bf16,batch=3,x2_batch=3", "m=100,k=1024,n=512,soc=310P3,transpose_x2=1"}) {
        Request request = request_for(fields);
        const Json result = tune_document(tune(request, {.effort = 0.1, .emit_bank = bank}));
        ASSERT_LT(result["best"]["duration_us"], result["vendor"]["duration_us"]) << fields;
        set_field(request, "tile", result["best"]["tile"].get<std::string>());
        const MatmulPlan replayed = matmul_plan_of(request);
        EXPECT_EQ(simulate_timing(replayed).duration_us, result["best"]["duration_us"]) << fields;
        request.tile.clear();
        request.software.set(quant_matmul::bank, FileNames{bank.string()});
        EXPECT_EQ(matmul_plan_of(request).choice.path, TilingPath::bank);
        EXPECT_EQ(matmul_plan_of(request).choice.tiling, replayed.choice.tiling) << fields;
    }
    Bank all;
    all.add_file(bank);
    EXPECT_EQ(all.size(), 4U);
}

TEST(TuneSearch, DoesNotDependOnTheNumberOfWorkers) {
    const Request request = request_for("m=64,k=512,n=512,per_token=1");
    EXPECT_EQ(tune_document(tune(request, {.effort = 0.03, .workers = {1}})),
              tune_document(tune(request, {.effort = 0.03, .workers = {3}})));
}

}  // namespace
}  // namespace cubesim
