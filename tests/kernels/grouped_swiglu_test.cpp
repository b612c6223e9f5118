#include <gmock/gmock.h>

#include <random>
#include <set>

#include "kernels/grouped_swiglu/swiglu_plan.hpp"
#include "model/check/hazard_check.hpp"
#include "tests/support/swiglu.hpp"

namespace cubesim::test {
namespace {

namespace gs = grouped_swiglu;
using testing::HasSubstr;
using testing::ThrowsMessage;

Values swiglu_values(Elements m, Elements k, Elements n, const Shape& sizes) {
    return Values().set(gs::m, m).set(gs::k, k).set(gs::n, n).set(gs::group_sizes, sizes);
}

gs::SwigluPlan swiglu_plan(const Values& values, const std::string& tile = "", std::string_view soc = "910B3") {
    return {{builtin_soc(soc)}, grouped_swiglu_operator().call_from_fields(values), parse_settings(tile, "tile")};
}

template <class Value>
Tensor tensor_over(const std::vector<Value>& values, Shape shape, DType dtype) {
    Tensor tensor = Tensor::allocate(std::move(shape), dtype);
    std::ranges::copy(blob_of(values), tensor.bytes.begin());
    return tensor;
}

Tensors swiglu_tensors(const SwigluInputs& in) {
    return {{gs::x1, tensor_over(in.x, {in.m, in.k}, DType::int8)},
            {gs::x2, tensor_over(in.weight, {in.experts(), in.k, in.n}, DType::int8)},
            {gs::x2_scale, tensor_over(in.weight_scale, {in.experts(), in.n}, DType::float32)},
            {gs::x1_scale, tensor_over(in.x_scale, {in.m}, DType::float32)}};
}

/// Under the hazard check. The rows after the groups must stay as they were.
void expect_swiglu_output(const Plan& plan, Tensors tensors, const QuantizedRows& expected) {
    EXPECT_THAT(check_program(plan.soc, plan.program()), testing::IsEmpty());
    for (const auto& [slot, output] : plan.allocate_outputs()) tensors.set(slot, output);
    plan.compute(tensors, {});
    for (auto [slot, bytes] :
         {std::pair{gs::out, blob_of(expected.values)}, {gs::out_scale, blob_of(expected.scales)}}) {
        bytes.resize(tensors[slot].bytes.size());
        EXPECT_TRUE(std::ranges::equal(tensors[slot].bytes, bytes)) << slot.name << " of " << plan.summary().title;
    }
}

Shape random_group_sizes(std::mt19937_64& random, Elements most) {
    Shape sizes(1 + random() % 6);
    for (Elements& size : sizes) size = random() % 3 == 0 ? 0 : static_cast<Elements>(random() % most);
    return sizes;
}

TEST(GroupedSwiglu, EveryVariantEqualsTheReference) {
    std::mt19937_64 random(1);
    std::set<std::string> variants;
    for (int run = 0; run < 32 && !HasFailure(); ++run) {
        const Shape sizes = random_group_sizes(random, run % 3 == 0 ? 200 : 20);
        const Elements m = std::reduce(sizes.begin(), sizes.end()) + 1 + random() % 40;
        const SwigluInputs inputs(m, 16 * (1 + random() % 4), 32 * (1 + random() % 20), sizes, run);
        const double limit = run / 4 % 2 == 0 ? 0 : 1.5;
        Values values = swiglu_values(m, inputs.k, inputs.n, sizes).set(gs::swiglu_limit, limit);
        std::string tile = run % 2 == 0 ? "used_cores=20" : fmt::format("chunk_rows={}", 16 << random() % 3);
        if (run >= 8) tile += fmt::format(",used_cores={},rows_per_pass={}", 1 + random() % 3, 1 + random() % 5);
        const gs::SwigluPlan plan = swiglu_plan(values.set(gs::tensor_lists, run / 2 % 2 == 1), tile);
        variants.insert(fmt::format("{} {} {}", plan.summary().kernel, plan.type(), limit));
        expect_swiglu_output(plan, swiglu_tensors(inputs), inputs.output(static_cast<float>(limit)));
    }
    EXPECT_EQ(variants.size(), 8);
}

TEST(GroupedSwiglu, AnInt4WeightEqualsTheReferenceInAnyNumberOfChunks) {
    std::mt19937_64 random(4);
    std::set<Count> chunk_counts;
    for (int run = 0; run < 20 && !HasFailure(); ++run) {
        const bool is_largest = run == 0;
        const Shape sizes = run < 3 ? Shape{run == 1 ? 0 : 2} : random_group_sizes(random, run % 4 == 0 ? 100 : 20);
        const Elements m = std::reduce(sizes.begin(), sizes.end()) + 1;
        const Elements k = is_largest ? 19968 : 64 * (1 + random() % (run % 5 == 0 ? 20 : 3));
        const Int4SwigluInputs inputs(
            {m, k, run == 2 ? 10240 : 64 * static_cast<Elements>(1 + random() % 6), sizes, random()});
        const double limit = run % 3 == 0 ? 1.5 : 0;
        Values values =
            swiglu_values(m, k, inputs.n, sizes).set(gs::x2_dtype, DType::int4).set(gs::swiglu_limit, limit);
        const std::string tile =
            run < 5 ? "used_cores=20"
                    : fmt::format("chunk_rows={},used_cores={},rows_per_pass={},base_k={}", 16 << random() % 3,
                                  1 + random() % 3, 1 + random() % 5, 64 << random() % 3);
        const gs::SwigluPlan plan = swiglu_plan(values.set(gs::group_list_type, run % 2), tile);
        chunk_counts.insert(ceil_div(m - 1, plan.chunking.chunk_rows));
        Tensors tensors = swiglu_tensors(inputs);
        tensors.set(gs::x2, tensor_over(inputs.packed_weight, {inputs.experts(), k, inputs.n}, DType::int4));
        tensors.set(gs::x2_scale, tensor_over(inputs.words, {inputs.experts(), inputs.n}, DType::uint64));
        tensors.set(gs::group_list, group_list_tensor(plan.entries, {inputs.experts()}));
        tensors.set(gs::assist, tensor_over(inputs.assist, {inputs.experts(), inputs.n}, DType::float32));
        expect_swiglu_output(plan, tensors, inputs.output(static_cast<float>(limit)));
        EXPECT_TRUE(std::ranges::equal(tensors[gs::x1].bytes, blob_of(inputs.x)));
    }
    EXPECT_THAT(chunk_counts, testing::IsSupersetOf({0, 1, 2, 3}));
}

TEST(GroupedSwiglu, TheWidestAndADeepLayerEqualTheReference) {
    for (const auto& [m, k, n] : {std::array<Elements, 3>{1700, 16, 10240}, {9, 1072, 320}}) {
        const SwigluInputs inputs(m, k, n, {4, 0, 3}, 5);
        const gs::SwigluPlan plan = swiglu_plan(swiglu_values(m, k, n, inputs.sizes));
        EXPECT_EQ(plan.summary().kernel, m > 9 ? "chunked" : "two_phase");
        expect_swiglu_output(plan, swiglu_tensors(inputs), inputs.output(0));
    }
}

TEST(GroupedSwiglu, RoundsThroughFloat16) {
    SwigluInputs inputs(1, 16, 64, {1}, 0);
    inputs.x = std::vector<std::int8_t>(16);
    inputs.x[0] = 1;
    inputs.x_scale = {1};
    std::ranges::fill(inputs.weight, 0);
    std::ranges::fill(inputs.weight_scale, 1);
    inputs.weight[0] = inputs.weight[1] = 32;
    inputs.weight[32] = 127;
    inputs.weight[33] = 1;
    inputs.weight_scale[33] = 101.48F;
    expect_swiglu_output(swiglu_plan(swiglu_values(1, 16, 64, {1})), swiglu_tensors(inputs), {{127, 102}, {32}});
}

TEST(GroupedSwiglu, AnyTilingThatIsAcceptedGivesTheSameBits) {
    std::mt19937_64 random(2);
    const SwigluInputs inputs(150, 208, 352, {70, 0, 3, 66}, 3);
    const QuantizedRows expected = inputs.output(0);
    Count accepted = 0;
    for (int run = 0; run < 40 && !HasFailure(); ++run) {
        const std::string tile =
            fmt::format("used_cores={},base_m={},base_n={},base_k={},step_ka={},step_kb={},a_buffers={}",
                        1 + random() % 5, 16 << random() % 5, 32 * (1 + random() % 12), 32 << random() % 4,
                        1 + random() % 4, 1 + random() % 4, 1 + random() % 2);
        SCOPED_TRACE(tile);
        std::optional<gs::SwigluPlan> plan;
        try {
            plan.emplace(swiglu_plan(swiglu_values(150, 208, 352, inputs.sizes), tile));
        } catch (const InputError&) {
            continue;
        }
        ++accepted;
        EXPECT_FALSE(plan->summary().vendors);
        expect_swiglu_output(*plan, swiglu_tensors(inputs), expected);
    }
    EXPECT_GT(accepted, 10);
    EXPECT_LT(accepted, 40);
}

TEST(GroupedSwiglu, TheBypassOfL2SticksOnlyInTwoPhase) {
    const auto bypassing_loads = [](const Shape& sizes, const std::string& tile) {
        const Program program = swiglu_plan(swiglu_values(600, 16, 64, sizes), tile + "used_cores=1").program();
        Count loads = 0;
        for (StreamReader code(program.launches[0].stream(0, 0)); code.peek() != nullptr; code.advance()) {
            if (const auto* copy = std::get_if<Copy>(code.peek())) loads += copy->bypass_l2 ? 1 : 0;
        }
        return loads;
    };
    EXPECT_EQ(bypassing_loads({200, 10}, ""), 1);
    EXPECT_EQ(bypassing_loads({10, 200}, ""), 3);
    EXPECT_EQ(bypassing_loads({10, 200}, "chunk_rows=256,"), 1);
}

TEST(GroupedSwiglu, RefusesByRule) {
    const Operator& op = grouped_swiglu_operator();
    const auto of_sizes = [&](Elements k, Elements n, bool has_lists = false) {
        return op.call_from_fields(swiglu_values(8, k, n, {3, 4}).set(gs::tensor_lists, has_lists));
    };
    const auto with = [&](const TensorSlot& slot, const std::optional<TensorDescription>& tensor) {
        Call call = of_sizes(32, 64);
        call.tensors.set(slot, tensor);
        return call;
    };
    using enum DType;
    using Description = TensorDescription;
    const std::vector<std::pair<Call, std::string>> cases{
        {with(gs::x1_scale, {}), "161001"},
        {with(gs::x2, Description{{2, 32, 64}, int8}), "S1:"},
        {of_sizes(40, 64), "S1:"},
        {of_sizes(32, 48), "S1:"},
        {with(gs::x2_scale, Description{{64}, float32}), "S2:"},
        {with(gs::out, Description{{8, 64}, int8}), "S2:"},
        {with(gs::group_list, Description{{3}, int64}), "S2:"},
        {of_sizes(32, 10304), "S3:"},
        {of_sizes(32, 8256, true), "S3:"},
        {of_sizes(65536, 64), "S3:"},
        {with(gs::group_list, Description{{2}, int32}), "S4:"},
        {with(gs::out_scale, Description{{8}, bfloat16}), "S4:"},
        {op.call_from_fields(swiglu_values(8, 32, 64, {3}).set(gs::swiglu_limit, -1)), "561103"}};
    const Platform chip{builtin_soc("910B3")};
    for (const auto& each : cases)
        EXPECT_THAT([&] { op.plan(chip, each.first, {}); }, ThrowsMessage<Refusal>(HasSubstr(each.second)));
    EXPECT_THROW(op.plan(chip, with(gs::x2_scale, Description{{2, 64}, bfloat16}), {}), NotModelled);
    EXPECT_THROW(op.plan({builtin_soc("310P3")}, of_sizes(32, 64), {}), Refusal);
}

}  // namespace
}  // namespace cubesim::test
