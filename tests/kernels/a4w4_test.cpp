// A4W4 against sums of nibbles, in every kernel, layout and many tilings.
#include <gmock/gmock.h>

#include <cmath>
#include <random>
#include <set>

#include "kernels/quant_matmul/matmul_plan.hpp"
#include "model/check/hazard_check.hpp"

namespace cubesim {
namespace {

namespace qm = quant_matmul;

int nibble_at(const Tensor& tensor, Elements index) {
    const int bits = std::to_integer<int>(tensor.bytes[index / 2]) >> (index % 2 * 4) & 15;
    return bits < 8 ? bits : bits - 16;
}

/// The scales are powers of two, so only the last cast rounds.
void expect_a4w4_bits(const MatmulPlan& plan, std::uint64_t seed) {
    const Problem& problem = plan.problem;
    check_program(plan.soc, plan.program());
    Tensors tensors = plan.random_inputs(seed);
    const auto factor = [](Elements index) { return std::ldexp(1.0F, -static_cast<int>(index % 3)); };
    for (const TensorSlot& slot : {qm::x2_scale, qm::x1_scale}) {
        const Tensor& scale = tensors[slot];
        for (Elements i = 0; i < scale.size(); ++i)
            store_bits(scale.dtype, scale.bytes.data(), i, std::bit_cast<std::uint32_t>(factor(i)));
    }
    const Tensors plain = tensors;
    const Tensor& x1 = plain[qm::x1];
    const Tensor& x2 = plain[qm::x2];
    if (seed % 2 == 0) plan.convert_inputs_to_nz(tensors);
    tensors.set(qm::out, plan.allocate_outputs()[qm::out]);
    plan.compute(tensors, {.host_isa = seed % 3 == 0 ? HostIsa::portable : best_host_isa()});
    for (Elements index = 0; index < problem.m * problem.n; index += 1 + problem.m * problem.n / 200) {
        const Elements row = index / problem.n;
        const Elements column = index % problem.n;
        double sum = problem.int32_bias() ? value_of(DType::int32, plain[qm::bias].bits(column)) : 0;
        for (Elements depth = 0; depth < problem.k; ++depth) {
            const Elements place = problem.transpose_x2 ? column * problem.k + depth : depth * problem.n + column;
            sum += nibble_at(x1, row * problem.k + depth) * nibble_at(x2, place);
        }
        float value = static_cast<float>(sum) * factor(problem.per_channel ? column : 0);
        if (problem.per_token) value *= factor(row);
        if (problem.float_bias()) value += plain[qm::bias].as_float(column);
        ASSERT_EQ(tensors[qm::out].as_float(index), value_of(problem.out_dtype, float_bits(problem.out_dtype, value)))
            << index << " of " << plan.summary().title << ", " << plan.summary().pieces;
    }
}

TEST(A4w4, SeededProblemsAndTilingsGiveTheReferenceBits) {
    std::mt19937_64 random(4);
    const auto up_to = [&](Elements most) { return static_cast<Elements>(1 + random() % most); };
    std::set<Kernel> kernels;
    Count retiled = 0;
    for (int seed = 0; seed < 50; ++seed) {
        Problem problem{.m = up_to(seed % 2 == 0 ? 20 : 300),
                        .k = 2 * up_to(seed % 3 == 0 ? 70 : 1300),
                        .transpose_x2 = random() % 2 == 0,
                        .x2_format = random() % 2 == 0 ? Format::nd : Format::nz,
                        .per_channel = random() % 5 != 0,
                        .per_token = random() % 3 != 0,
                        .operands = DType::int4};
        problem.n = problem.transpose_x2 ? 1 + up_to(700) : 2 * up_to(350);
        if (problem.per_token) problem.x2_scale_dtype = DType::float32;
        if (problem.per_token && random() % 2 == 0) problem.out_dtype = DType::bfloat16;
        if (random() % 2 == 0) problem.bias_dtype = problem.per_token && seed % 4 == 0 ? DType::float32 : DType::int32;
        const Platform platform{builtin_soc(seed % 2 == 0 ? "910B3" : "910B2")};
        const MatmulPlan vendors = plan_matmul(platform, call_from_problem(problem));
        EXPECT_TRUE(vendors.choice.vendors) << vendors.choice.reason;
        expect_a4w4_bits(vendors, seed);
        kernels.insert(vendors.choice.tiling.kernel);

        Overrides tile{{"base_m", std::to_string(16 * up_to(6))},
                       {"base_n", std::to_string(problem.transpose_x2 ? 16 * up_to(12) : 64 * up_to(3))},
                       {"base_k", std::to_string(64 * up_to(5))}};
        if (problem.out_dtype == DType::bfloat16 && vendors.launched().plain_nz())
            tile.push_back({"kernel", "pertoken_basic_1to2"});
        std::optional<MatmulPlan> ours;
        try {
            ours = plan_matmul(platform, call_from_problem(problem), tile);
        } catch (const InputError&) {
            continue;
        }
        expect_a4w4_bits(*ours, seed);
        kernels.insert(ours->choice.tiling.kernel);
        ++retiled;
    }
    EXPECT_GT(retiled, 35);
    EXPECT_THAT(kernels,
                testing::UnorderedElementsAre(Kernel::cube_basic, Kernel::pertoken_basic, Kernel::pertoken_basic_1to2));
}

}  // namespace
}  // namespace cubesim
