#include <gmock/gmock.h>

#include <set>

#include "kernels/static_quant/tiling.hpp"
#include "tests/kernels/quantizer_calls.hpp"
#include "tests/kernels/quantizer_reference.hpp"

namespace cubesim::static_quant {
namespace {

using namespace test;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

/// Ordinary values, ties at a scale of 16, and every kind of value that does not fit.
std::vector<float> awkward_values(std::mt19937_64& random, Elements count) {
    std::vector<float> values = uniform_floats(random, count, -9, 9);
    constexpr std::array<float, 8> unusual{0.0F, -0.0F, INFINITY, -INFINITY, NAN, 60000, -60000, 1e-7};
    for (float& value : values) {
        if (random() % 4 == 0) value = (std::floor(value) + 0.5F) / 16;
        if (random() % 50 == 0) value = unusual.at(random() % unusual.size());
    }
    return values;
}

/// Returns the kernel that ran.
std::string expect_reference_bits(const Platform& platform, const Values& values, std::mt19937_64& random) {
    const Call call = static_quant_operator().call_from_fields(values);
    const StaticRules rules{
        values.is_on(div_mode), values.is_on(sqrt_mode),
        values.find(round_mode) ? std::get<std::string>(values[round_mode.name]) : std::string_view("round")};
    const Elements scale_count = call.tensors[scale]->elements();
    std::vector<float> scales = uniform_floats(random, scale_count, -30, 30);
    for (float& value : scales) {
        if (random() % 2 == 0) value = rules.twice ? 4 : 16;
        if (rules.divides) value = 1 / value;
    }
    Tensors inputs;
    const auto add = [&](const TensorSlot& slot, const std::vector<float>& numbers) {
        if (const auto& tensor = call.tensors[slot])
            inputs.set(slot, tensor_of(tensor->shape, *tensor->dtype, numbers));
    };
    add(x, awkward_values(random, call.tensors[x]->elements()));
    add(scale, scales);
    std::vector<float> offsets = uniform_floats(random, scale_count, -40, 40);
    for (float& value : offsets) value = random() % 2 == 0 ? std::floor(value) : value;
    add(offset, offsets);

    const ValueOptions options{.host_isa = random() % 2 == 0 ? HostIsa::portable : best_host_isa()};
    const auto [plan, tensors] = run_quantizer(static_quant_operator(), platform, call, inputs, options);
    const std::vector<std::int8_t> results = int8_values(tensors[out]);
    for (Elements i = 0; i < std::ssize(results); ++i) {
        const Tensor& added = inputs[offset];
        const auto zero = static_cast<float>(added ? value_of(added.dtype, added.bits(i % scale_count)) : 0);
        if (results[i] == reference_static(inputs[x].as_float(i), inputs[scale].as_float(i % scale_count), zero, rules))
            continue;
        ADD_FAILURE() << plan->summary().kernel << " differs at " << i << " of " << plan->summary().title;
        break;
    }
    return std::string(plan->summary().kernel);
}

TEST(StaticQuant, SeededCallsOfEveryKindGiveTheReferenceBits) {
    std::mt19937_64 random(1);
    const auto one_of = [&](const auto& choices) { return choices.at(random() % choices.size()); };
    std::set<std::pair<Family, std::string>> kernels;
    for (int call = 0; call < 120; ++call) {
        Platform platform = chip(call % 3 == 0 ? "310P3" : "910B2");
        // Two cores take several passes and strips each.
        if (call % 4 == 0) platform.soc.cube_cores = platform.soc.vector_cores = 2;
        const Elements columns = 1 + random() % one_of(std::array{40, 1500, 30000});
        const Elements rows = 1 + random() % std::min<Elements>(120'000 / columns, one_of(std::array{4, 400}));
        const DType dtype =
            platform.soc.is_310p() ? one_of(std::array{fp16, fp32}) : one_of(std::array{bf16, fp16, fp32});
        Values values;
        values.set(m, rows).set(k, columns).set(x_dtype, dtype);
        values.set(per_tensor, random() % 4 == 0).set(no_offset, random() % 4 == 0);
        if (random() % 3 == 0) {
            values.set(div_mode, true).set(scale_dtype, one_of(std::array{dtype, fp32}));
            if (values.at(scale_dtype) != bf16) values.set(offset_dtype, one_of(std::array{DType::int8, DType::int32}));
        } else {
            values.set(sqrt_mode, random() % 4 == 0);
            if (dtype == fp32) values.set(scale_dtype, one_of(std::array{fp16, fp32}));
            if (random() % 2 == 0) values.set(round_mode, one_of(std::array{"floor", "ceil", "trunc"}));
        }
        kernels.emplace(platform.soc.family, expect_reference_bits(platform, values, random));
    }
    EXPECT_EQ(kernels.size(), 6);
}

TEST(StaticQuant, FullPassesAndSeveralStripsFitUB) {
    std::mt19937_64 random(2);
    for (const std::string_view name : {"910B2", "310P3"}) {
        Platform platform = chip(name);
        platform.soc.cube_cores = platform.soc.vector_cores = 2;
        for (const auto& [rows, columns] : {std::pair{180, 1024}, {4, 27000}})
            expect_reference_bits(platform, Values().set(m, rows).set(k, columns).set(x_dtype, fp16), random);
    }
}

TEST(StaticQuant, AddsTheOffsetBeforeRounding) {
    const Tensors inputs{{x, tensor_of({3}, fp16, {0.5, 1.5, 0.25})},
                         {scale, tensor_of({1}, fp16, {1})},
                         {offset, tensor_of({1}, fp16, {1})}};
    for (const std::string_view name : {"910B2", "310P3"})
        EXPECT_THAT(int8_values(run_quantizer(static_quant_operator(), chip(name), inputs).tensors[out]),
                    ElementsAre(2, 2, 1));
}

TEST(StaticQuant, QuantizeTakesUnsignedZeroPoints) {
    Tensors inputs{{x, tensor_of({1, 4}, fp32, {-200, -200, -200, -200})},
                   {scale, tensor_of({4}, fp32, {1, 1, 1, 1})},
                   {offset, tensor_of({4}, DType::int8, {0, 127, 128, 255})}};
    Call call = static_quant_operator().call_from_tensors(Values().set(div_mode, true), inputs);
    call.tensors.set(offset, TensorDescription{.shape = {4}, .other_dtype = "uint8", .other_dtype_bytes = 1});
    EXPECT_THAT(int8_values(run_quantizer(static_quant_operator(), chip("910B2"), call, inputs).tensors[out]),
                ElementsAre(-128, -73, -72, 55));
}

TEST(StaticQuant, TilesAsTheVendorDoes) {
    const auto tiled = [](Elements rows, Elements columns) {
        TileChoices none(static_quant_operator(), {});
        const Tiling tiling =
            choose_tiling({{{rows, columns}, bf16}, {columns}, bf16, bf16}, builtin_soc("910B2"), none);
        return std::tuple(tiling.split, tiling.busy_cores, tiling.rows_per_core, tiling.rows_per_pass,
                          tiling.columns_per_pass);
    };
    EXPECT_EQ(tiled(1, 4096), std::tuple(Split::columns, 16, 1, 1, 256));
    EXPECT_EQ(tiled(3, 4096), std::tuple(Split::both, 48, 1, 1, 256));
    EXPECT_EQ(tiled(256, 6144), std::tuple(Split::rows, 43, 6, 1, 6144));
    EXPECT_EQ(tiled(4096, 1024), std::tuple(Split::rows, 48, 86, 57, 1024));
    EXPECT_EQ(tiled(48, 20000), std::tuple(Split::rows, 48, 1, 1, 9984));
}

Call static_call(Values values = {}) {
    return static_quant_operator().call_from_fields(values.set(m, 4).set(k, 64).set(x_dtype, fp16));
}

TEST(StaticQuant, SaysWhenTheScheduleIsOurs) {
    const auto plan_for = [](const Values& values) {
        return static_quant_operator().plan(chip("910B2"), static_call(values), {});
    };
    EXPECT_TRUE(plan_for({})->summary().vendors);
    EXPECT_EQ(plan_for({})->program().launches.front().groups, 48);
    const SharedPlan dividing = plan_for(Values().set(div_mode, true));
    EXPECT_FALSE(dividing->summary().vendors);
    EXPECT_THAT(dividing->summary().reason, HasSubstr("cubesim's own"));
    EXPECT_THAT(dividing->unmeasured(0), ElementsAre(HasSubstr("cubesim's own")));
}

TEST(StaticQuant, RefusesWhatTheApiRefuses) {
    using Changes = std::vector<std::pair<TensorSlot, std::optional<TensorDescription>>>;
    const auto refusal = [](const Values& attributes, const Changes& changes, std::string_view soc = "910B2") {
        Call call = static_call(attributes);
        for (const auto& [slot, tensor] : changes) call.tensors.set(slot, tensor);
        call.attributes.set(dst_type, attributes.find(dst_type));
        return refusal_of(static_quant_operator(), chip(soc), call);
    };
    const auto invalid = [](const char* text) { return AllOf(HasSubstr("161002"), HasSubstr(text)); };
    const auto only_scale = [](const Shape& shape, DType dtype) {
        return Changes{{scale, TensorDescription{shape, dtype}}, {offset, std::nullopt}};
    };
    for (const TensorSlot& slot : {x, scale, out}) EXPECT_THAT(refusal({}, {{slot, {}}}), HasSubstr("161001"));
    EXPECT_EQ(refusal({}, only_scale({1, 64}, fp16)), "");
    EXPECT_THAT(refusal({}, only_scale({64, 1}, fp16)), invalid("must hold one value, or 64"));
    EXPECT_THAT(refusal({}, only_scale({1, 1, 64}, fp16)), invalid("as many as x"));
    EXPECT_THAT(refusal({}, only_scale({64}, fp32)), invalid("scale is float32, but must be float16"));
    EXPECT_THAT(refusal({}, {{offset, TensorDescription{{64}, fp32}}}), invalid("offset is float32"));
    EXPECT_THAT(refusal({}, {{offset, TensorDescription{{1}, fp16}}}), invalid("offset has shape"));
    EXPECT_THAT(refusal({}, {{out, TensorDescription{{64, 4}, DType::int8}}}), invalid("y has shape"));
    EXPECT_THAT(refusal(Values().set(dst_type, "int4"), {}), invalid("dstType is int4"));
    EXPECT_THAT(refusal(Values().set(round_mode, "up"), {}), invalid("roundMode"));
    EXPECT_THAT(refusal(Values().set(axis, 2), {}), invalid("axis is 2"));
    EXPECT_THAT(refusal(Values().set(axis, -2), only_scale({4}, fp16)), testing::StartsWith("not modelled"));
    EXPECT_EQ(refusal(Values().set(axis, -2), only_scale({1}, fp16)), "");
    EXPECT_THAT(refusal(Values().set(axis, -2), only_scale({1}, fp16), "310P3"), invalid("the last"));

    const Values divides = Values().set(div_mode, true);
    EXPECT_EQ(refusal(divides, only_scale({64}, fp32)), "");
    EXPECT_THAT(refusal(divides, only_scale({1, 64}, fp32)), invalid("1 dimension"));
    EXPECT_THAT(refusal(divides, only_scale({64}, bf16)), invalid("both and x must be"));
    EXPECT_THAT(refusal(divides, {{offset, TensorDescription{{64}, fp16}}}), invalid("zeroPoints is float16"));
    EXPECT_THAT(refusal(Values(divides).set(axis, 5), {}), invalid("axis is 5"));
    EXPECT_EQ(refusal(Values(divides).set(axis, 5), only_scale({1}, fp32)), "");
    EXPECT_THAT(refusal(Values(divides).set(sqrt_mode, true), {}), invalid("sqrtMode"));
}

TEST(StaticQuant, OnlyADivisionHasLeeway) {
    const Tensors inputs{{x, tensor_of({1, 3}, fp32, {2.5, 2.5, 2.25})}, {scale, tensor_of({1}, fp32, {1})}};
    const Tensor dump = tensor_of({1, 3}, DType::int8, {3, 2, 3});
    const auto leeway_with = [&](const Values& values) {
        const auto [plan, tensors] = run_quantizer(static_quant_operator(), chip("910B2"), inputs, values);
        return plan->explainer(tensors, {})->leeway({{out, tensors[out], dump}}).outputs;
    };
    EXPECT_THAT(int8_values(leeway_with(Values().set(div_mode, true))[out]), ElementsAre(3, 2, 2));
    EXPECT_TRUE(leeway_with({}).empty());
}

}  // namespace
}  // namespace cubesim::static_quant
