#include "studies/verify/verify.hpp"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include <cfenv>

#include "kernels/quant_matmul/explain/formula.hpp"
#include "studies/run/run.hpp"
#include "studies/run/run_document.hpp"
#include "studies/verify/dump.hpp"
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
        const auto plan = std::make_shared<MatmulPlan>(
            plan_matmul({soc, Values().set(quant_matmul::allow_cann9, true)}, call_from_problem(problem)));
        const LoadedPlan call{plan,
                              {{"x1", tensor_over(inputs.x1, DType::int8)},
                               {"x2", tensor_over(problem.x2_format == Format::nz ? nz : inputs.x2, DType::int8)},
                               {"x2_scale", tensor_over(inputs.x2_scale, problem.x2_scale_dtype)},
                               {"x1_scale", tensor_over(inputs.x1_scale, DType::float32)},
                               {"bias", tensor_over(inputs.bias, problem.bias_dtype.value_or(DType::int32))}}};
        const Tensor out = call.compute({})["out"];
        const Tensor sums =
            raw_sums(problem, call.inputs["x1"], tensor_over(inputs.x2, DType::int8), problem.transpose_x2, {});
        const Formula formula(*plan, call.inputs, sums, OverflowMode::inf_nan);
        for (Elements index = 0; index < out.size(); ++index)
            ASSERT_EQ(formula.bits(index), out.bits(index)) << test::describe(problem, plan->choice.tiling);
    }
}

TEST(UlpDistance, CountsValuesBetweenNumbersAndNeverReachesInfinity) {
    EXPECT_EQ(ulp_distance(DType::float16, 0x8001, 0x0002), 3);
    EXPECT_EQ(ulp_distance(DType::float32, 0x80000001, 0x00010000), 0x10001);
    EXPECT_EQ(ulp_distance(DType::int8, 0x7F, 0x80), 255);
    EXPECT_EQ(ulp_distance(DType::bfloat16, 0x7F7F, 0x7F80), ulps_to_infinity);
    EXPECT_EQ(ulp_distance(DType::float16, 0x7C00, 0x7C01), ulps_to_nan);
    EXPECT_EQ(ulp_distance(DType::float16, 0x7E00, 0x7FFF), 0);
}

/// Stands for an operator with two outputs, whose first element a device may give as 1.
class LenientPlan final : public Plan {
public:
    LenientPlan() : Plan("lenient", load_soc("910B3")) {
        uses = {{{"out", "", "", TensorSlot::Kind::output}, {2, 4}, DType::int8},
                {{"out_scale", "", "", TensorSlot::Kind::output}, {2}, DType::float32}};
    }
    Program program() const override { return {}; }
    Summary summary() const override { return {}; }
    Values fields() const override { return {}; }
    std::unique_ptr<Explainer> explainer(const Tensors& /*inputs*/, const ValueOptions& /*options*/) const override {
        struct Lenient final : Explainer {
            Leeway leeway(const std::vector<OutputComparison>& /*outputs*/) const override {
                return {{{"out", LenientPlan().outputs_with("out", 0)["out"]}}, "it may be 1"};
            }
        };
        return std::make_unique<Lenient>();
    }

    /// All zero but for a 1 in one element of one output.
    Tensors outputs_with(std::string_view slot, Elements index) const {
        Tensors outputs = allocate_outputs();
        for (const auto& [name, tensor] : outputs) {
            std::ranges::fill(tensor.bytes, std::byte{});
            if (name == slot) store_bits(tensor.dtype, tensor.bytes.data(), index, 1);
        }
        return outputs;
    }
};

TEST(Verify, ComparesEveryOutputAndAcceptsWhatTheOperatorAllows) {
    const auto plan = std::make_shared<LenientPlan>();
    const auto verified = [&](const Tensors& dumps) { return verify({plan}, plan->outputs_with("", 0), dumps, {}); };
    const Verification accepted = verified(plan->outputs_with("out", 0));
    EXPECT_TRUE(accepted.matches());
    EXPECT_EQ(verify_document(accepted)["accepted"], 1);
    EXPECT_EQ(verify_document(accepted)["accepted_because"], "it may be 1");

    const Json in_scale = verify_document(verified(plan->outputs_with("out_scale", 1)));
    EXPECT_EQ(in_scale["mismatches"], 1);
    EXPECT_EQ(in_scale["detailed_output"], "out_scale");
    EXPECT_FALSE(verified(plan->outputs_with("out", 5)).matches());
    EXPECT_EQ(verified({{"out", plan->outputs_with("", 0)["out"]}}).warnings,
              std::vector<std::string>{"out_scale is not compared: give its dump with --expected-scale"});
}

#ifdef __x86_64__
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
#endif

}  // namespace
}  // namespace cubesim
