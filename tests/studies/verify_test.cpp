#include "studies/verify/verify.hpp"

#include <xmmintrin.h>

#include <cfenv>

#include "studies/run/run.hpp"
#include "studies/verify/formula.hpp"
#include "tests/support/harness.hpp"

namespace cubesim {
namespace {

Tensor tensor_over(test::Blob& blob, DType dtype) { return {{}, dtype, blob}; }

TEST(Formula, GivesEveryBitThatTheModelledChipGives) {
    std::mt19937_64 random(7);
    for (int run = 0; run < 300; ++run) {
        const Soc soc = load_soc(run % 3 == 0 ? "310P3" : "910B2");
        Problem problem = test::random_problem(soc, random, 60);
        problem.x1_format = Format::nd;
        test::Inputs inputs = test::random_inputs(problem, run, run % 2 == 0);
        test::Blob nz = test::blocked(inputs.x2, problem.x2_shape(), {});
        const MatmulOperands operands{tensor_over(inputs.x1, DType::int8),
                                      tensor_over(inputs.x2, DType::int8),
                                      tensor_over(nz, DType::int8),
                                      tensor_over(inputs.x2_scale, problem.x2_scale_dtype),
                                      tensor_over(inputs.x1_scale, DType::float32),
                                      {},
                                      tensor_over(inputs.bias, problem.bias_dtype.value_or(DType::int32))};
        const LoadedJob call{make_job({soc, {}, true}, call_for(problem)), operands};
        const Tensor out = call.compute({});
        const Tensor sums = raw_sums(call, operands.x2, Format::nd, problem.transpose_x2, {});
        const Formula formula(call, sums, OverflowMode::inf_nan);
        for (Elements index = 0; index < out.size(); ++index)
            ASSERT_EQ(formula.bits(index), out.bits(index)) << test::describe(problem, call.job.choice.tiling);
    }
}

TEST(Run, DoesNotDependOnTheCallersFloatingPointModesOrOnThreads) {
    const SharedPlan plan = make_plan(request_from({{"m", "70"},
                                                    {"k", "300"},
                                                    {"n", "200"},
                                                    {"out_dtype", "bf16"},
                                                    {"x2_scale_dtype", "fp32"},
                                                    {"per_token", "1"}}));
    const LoadedPlan call = with_random_inputs(plan, 1);
    for (Elements i = 0; i < 200; i += 2) store(call.inputs["x2_scale"].bytes.data(), i, 1e-41F);
    const auto result = [&](int threads) {
        const RunResult done = run(call, {.values = {threads}});
        return json_text(run_document(done)) + std::string(done.outputs["out"].chars());
    };
    const std::string usual = result(1);
    constexpr unsigned flush_subnormals = 0x8040;
    std::fesetround(FE_UPWARD);
    _mm_setcsr(_mm_getcsr() | flush_subnormals);
    const bool same = result(1) == usual && result(3) == usual;
    const bool kept = std::fegetround() == FE_UPWARD && (_mm_getcsr() & flush_subnormals) == flush_subnormals;
    std::fesetenv(FE_DFL_ENV);
    EXPECT_TRUE(same);
    EXPECT_TRUE(kept);
}

}  // namespace
}  // namespace cubesim
