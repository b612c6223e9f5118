// DequantSwigluQuant and AddRmsNormQuant against references that are written the obvious way.
#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <set>

#include "kernels/add_rms_norm_quant/operator.hpp"
#include "kernels/dequant_swiglu/operator.hpp"
#include "kernels/limits.hpp"
#include "tests/kernels/quantizer_calls.hpp"
#include "tests/kernels/quantizer_reference.hpp"

namespace cubesim {
namespace {

using namespace test;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
namespace ds = dequant_swiglu;
namespace an = add_rms_norm_quant;

Values options_of(const Operator& op, std::string_view text) {
    Values values;
    for (const auto& [name, value] : parse_settings(text, "options"))
        values.set(name, std::ranges::find(op.fields(), name, &Field::name)->parse(value));
    return values;
}

/// With made-up inputs, under the hazard check.
QuantizerRun run_seeded(const Operator& op, const Platform& platform, const Values& values, std::uint64_t seed,
                        const Overrides& tile = {}) {
    const SharedPlan plan = op.plan(platform, op.call_from_fields(values), tile);
    check_program(plan->soc, plan->program());
    Tensors tensors = plan->random_inputs(seed);
    for (const auto& [name, output] : plan->allocate_outputs()) tensors.set(name, output);
    plan->compute(tensors, {.host_isa = seed % 2 == 0 ? HostIsa::portable : best_host_isa()});
    return {plan, tensors};
}

template <class Element>
std::vector<Element> row_in(const std::vector<Element>& all, Elements row, Elements columns) {
    return {all.begin() + row * columns, all.begin() + (row + 1) * columns};
}

QuantizedRow reference_swiglu(const Tensors& tensors, const Values& values, Elements row, Count group, bool batched) {
    const Tensor& input = tensors[ds::x];
    const Elements n = input.shape.back();
    const auto value_at = [&](Elements column) {
        const auto raw = static_cast<float>(value_of(input.dtype, input.bits(row * n + column)));
        if (input.dtype != DType::int32) return raw;
        return raw * tensors[ds::weight_scale].as_float(group * n + column) * tensors[ds::x_scale].as_float(row);
    };
    std::vector<float> act;
    for (Elements column = 0; column < n / 2; ++column) {
        float gate = value_at(column);
        float up = value_at(n / 2 + column);
        float exponent = -gate;
        if (batched && values.find(ds::swiglu_mode) == 1) {
            const auto limit = static_cast<float>(values.at(ds::swiglu_limit));
            if (limit > 0 && gate > limit) gate = limit;
            if (limit > 0 && std::fabs(up) > limit) up = std::copysign(limit, up);
            up += static_cast<float>(values.at(ds::glu_bias));
            exponent = gate * -static_cast<float>(values.at(ds::glu_alpha));
        }
        act.push_back(up * (gate / (static_cast<float>(std::exp(static_cast<long double>(exponent))) + 1)));
        if (tensors[ds::smooth]) act.back() *= tensors[ds::smooth].as_float(group * n / 2 + column);
    }
    const float peak = reference_peak(act, {});
    QuantizedRow result{{}, batched ? peak * 0x1.020408p-7F : peak / 127};
    for (const float value : act)
        result.values.push_back(
            limited_to_int8(std::nearbyint(batched ? value / result.scale : value * (1 / result.scale))));
    return result;
}

void expect_swiglu_bits(const QuantizerRun& run) {
    const Values values = run.plan->fields();
    const Summary summary = run.plan->summary();
    const std::vector<std::int8_t> results = int8_values(run.tensors[ds::out]);
    Elements row = 0;
    Count group = 0;
    for (const Elements size : values.find(ds::group_sizes).value_or(Shape{run.tensors[ds::out_scale].size()})) {
        for (const Elements end = row + size; row < end; ++row) {
            const QuantizedRow expected = reference_swiglu(run.tensors, values, row, group, summary.kernel != "plain");
            ASSERT_EQ(run.tensors[ds::out_scale].as_float(row), expected.scale) << row << " of " << summary.title;
            ASSERT_EQ(row_in(results, row, values.at(ds::k) / 2), expected.values) << row << " of " << summary.title;
        }
        ++group;
    }
}

TEST(DequantSwiglu, SeededCallsOfEveryKindGiveTheReferenceBits) {
    std::mt19937_64 random(1);
    const auto one_of = [&](const auto& choices) { return choices.at(random() % choices.size()); };
    std::set<Count> keys;
    for (int call = 0; call < 60; ++call) {
        Platform platform = chip(call % 2 == 0 ? "910B3" : "910B2");
        if (call % 7 < 3) platform.soc.vector_cores = 2;  // which take several passes each
        const int kind = call % 6;
        Elements columns = 64 * (2 + random() % one_of(std::array{4, 32, 140}));
        if (kind < 2) columns = 66 + 2 * (random() % one_of(std::array{40, 7800}));
        if (kind == 2) columns = 2 * (1537 + random() % 2800);
        const Elements rows = 1 + random() % (40'000 / columns);
        Values values;
        values.set(ds::m, rows).set(ds::k, columns).set(ds::smoothed, random() % 3 == 0);
        values.set(ds::x_dtype, kind < 2 ? std::array{bf16, fp16}.at(kind) : DType::int32);
        if (kind == 3 || (kind > 3 && random() % 2 == 0)) {
            values.set(ds::swiglu_mode, 1).set(ds::swiglu_limit, one_of(std::array{0.0, 1.5}));
            values.set(ds::glu_alpha, one_of(std::array{1.0, 1.702})).set(ds::glu_bias, one_of(std::array{0.0, 1.0}));
        }
        if (kind > 3) {
            Shape sizes(kind == 4 ? 1 + random() % 5 : std::max<Elements>(32, rows / 8) + random() % 30);
            for (Elements row = random() % 2; row < rows; ++row) ++sizes[random() % sizes.size() / 2 * 2];
            values.set(ds::group_sizes, sizes);
        }
        const QuantizerRun run = run_seeded(dequant_swiglu_operator(), platform, values, call);
        expect_swiglu_bits(run);
        keys.insert(run.plan->summary().tiling["tiling_key"]);
    }
    EXPECT_THAT(keys, ElementsAre(30006, 30010, 30012, 100'000'000, 110'000'000, 200'000'000));
}

TEST(DequantSwiglu, TheLongestRowsFit) {
    const Operator& op = dequant_swiglu_operator();
    for (const char* options : {"m=3,k=15680", "m=3,k=8704,x_dtype=int32", "m=3,k=10496,experts=2",
                                "m=20,k=2048,experts=1", "m=3,k=9280,swiglu_mode=1", "m=3,k=2"})
        expect_swiglu_bits(run_seeded(op, chip("910B3"), options_of(op, options).set(ds::smoothed, true), 1));
}

TEST(DequantSwiglu, RoundsOnceAndGivesARowOfZerosAScaleOfZero) {
    std::vector<float> sums(2 * 128);
    std::vector<float> scales(128, 1);
    std::tie(sums[0], sums[1], sums[64], sums[65], scales[65]) = std::tuple(32, 32, 127, 1, 101.48F);
    const Tensors inputs{{ds::x, tensor_of({2, 128}, DType::int32, sums)},
                         {ds::weight_scale, tensor_of({128}, fp32, scales)},
                         {ds::x_scale, tensor_of({2}, fp32, {1, 1})}};
    const Tensors tensors =
        run_quantizer(dequant_swiglu_operator(), chip("910B3"), inputs, Values().set(ds::swiglu_mode, 1)).tensors;
    std::vector<std::int8_t> expected(128);
    std::tie(expected[0], expected[1]) = std::tuple(127, 101);
    EXPECT_EQ(int8_values(tensors[ds::out]), expected);
    EXPECT_EQ(tensors[ds::out_scale].as_float(0), 32);
    EXPECT_EQ(tensors[ds::out_scale].bits(1), 0U);
}

TEST(DequantSwiglu, RefusesWhatTheApiDoesAndSaysWhatIsNotModelled) {
    const Operator& op = dequant_swiglu_operator();
    const auto refusal = [&](std::string_view options, const auto& change) {
        Call call = op.call_from_fields(options_of(op, options));
        change(call);
        return refusal_of(op, chip("910B3"), call);
    };
    const auto as_it_is = [](Call& /*call*/) {};
    const auto with = [](const TensorSlot& slot, const std::optional<TensorDescription>& tensor) {
        return [=](Call& call) { call.tensors.set(slot, tensor); };
    };
    const std::string_view grouped = "m=8,k=128,experts=2";
    EXPECT_EQ(refusal(grouped, as_it_is), "");
    EXPECT_THAT(refusal(grouped, with(ds::weight_scale, std::nullopt)), HasSubstr("161001"));
    EXPECT_THAT(refusal(grouped, with(ds::weight_scale, {{{2, 128}, bf16}})), HasSubstr("161002"));
    EXPECT_THAT(refusal(grouped, with(ds::weight_scale, {{{3, 128}, fp32}})), HasSubstr("561103"));
    EXPECT_THAT(refusal(grouped, with(ds::x_scale, {{{7}, fp32}})), HasSubstr("561103"));
    EXPECT_THAT(refusal(grouped, with(ds::group_list, {{{2}, DType::int32}})), HasSubstr("561103"));
    EXPECT_THAT(refusal(grouped, with(ds::out, {{{8, 128}, DType::int8}})), HasSubstr("rule U4"));
    EXPECT_THAT(refusal(grouped, [](Call& call) { call.attributes.set(ds::list_entries, Shape{4, 8}); }),
                AllOf(HasSubstr("groupIndex[1] is 8"), HasSubstr("not running totals")));
    for (const char* options : {"m=8,k=160,experts=2", "m=8,k=10560,experts=2", "m=8,k=9344,swiglu_mode=1"})
        EXPECT_THAT(refusal(options, as_it_is), HasSubstr("rule U6")) << options;
    for (const char* options : {"m=8,k=64", "m=8,k=15682", "m=8,k=8706,x_dtype=int32", "m=8,k=1024,x_dtype=int32",
                                "m=8,k=128,experts=2,x_dtype=float16"})
        EXPECT_THAT(refusal(options, as_it_is), HasSubstr("not modelled")) << options;
    EXPECT_THAT(refusal(grouped, with(ds::bias, {{{2, 128}, fp32}})), HasSubstr("not modelled"));
    EXPECT_THAT(refusal(grouped, [](Call& call) { call.attributes.set(ds::activate_left, false); }),
                HasSubstr("not modelled"));
}

float nearest_bfloat16(float value) {
    const double step = std::ldexp(1.0, (value == 0 ? 0 : std::ilogb(value)) - 7);
    return static_cast<float>(std::nearbyint(value / step) * step);
}

float sum_as_tree(std::span<const float> values) {
    const std::size_t half = values.size() / 2;
    return half == 0 ? values[0] : sum_as_tree(values.first(half)) + sum_as_tree(values.last(half));
}

void expect_norm_bits(const QuantizerRun& run) {
    const Tensors& tensors = run.tensors;
    const Elements length = tensors[an::x].shape.back();
    const Summary summary = run.plan->summary();
    const std::vector<std::int8_t> results = int8_values(tensors[an::out]);
    for (Elements row = 0; row < tensors[an::x].size() / length; ++row) {
        std::vector<float> values;
        std::vector<float> sums(64);
        for (Elements i = row * length; i < (row + 1) * length; ++i) {
            const float sum = tensors[an::x].as_float(i) + tensors[an::residual].as_float(i);
            ASSERT_EQ(tensors[an::out_sum].as_float(i), nearest_bfloat16(sum)) << summary.title;
            values.push_back(summary.kernel == "row_loop" && !tensors[an::beta] ? sum : nearest_bfloat16(sum));
            sums[i % length % 64] += values.back() * values.back() * (1.0F / static_cast<float>(length));
        }
        const float factor = 1 / std::sqrt(sum_as_tree(sums) + static_cast<float>(run.plan->fields().at(an::epsilon)));
        std::vector<std::int8_t> expected;
        for (Elements i = 0; i < length; ++i) {
            const float shift = tensors[an::beta] ? tensors[an::beta].as_float(i) : 0;
            const float normed = values[i] * factor * tensors[an::gamma].as_float(i) + shift;
            expected.push_back(reference_static(normed, tensors[an::scale].as_float(i), tensors[an::offset].as_float(i),
                                                {.divides = true}));
        }
        ASSERT_EQ(row_in(results, row, length), expected) << row << " of " << summary.title;
    }
}

TEST(AddRmsNormQuant, SeededCallsOfEveryKindGiveTheReferenceBits) {
    std::mt19937_64 random(2);
    std::set<std::pair<std::string_view, bool>> kinds;
    for (int call = 0; call < 30; ++call) {
        Platform platform = chip("910B3");
        if (call % 3 == 0) platform.soc.vector_cores = 3;
        Values values;
        values.set(an::m, 1 + random() % 14).set(an::k, 1 + random() % (call % 5 == 0 ? 100 : 6400));
        values.set(an::has_beta, call % 2 == 0).set(an::epsilon, call % 4 == 0 ? 0.25 : 1e-5);
        const QuantizerRun run = run_seeded(add_rms_norm_quant_operator(), platform, values, call);
        expect_norm_bits(run);
        kinds.emplace(run.plan->summary().kernel, call % 2 == 0);
    }
    EXPECT_EQ(kinds.size(), 4U);
}

TEST(AddRmsNormQuant, TheLongestRowsFitAndLongerOnesAreNotModelled) {
    const Operator& op = add_rms_norm_quant_operator();
    Platform platform = chip("910B3");
    platform.soc.vector_cores = 2;
    for (const char* options : {"m=2,k=12224", "m=2,k=9760,has_beta=1", "m=3,k=8192", "m=3,k=6496,has_beta=1"}) {
        Values values = options_of(op, options);
        expect_norm_bits(run_seeded(op, platform, values, 1));
        EXPECT_THROW(run_seeded(op, platform, values.set(an::k, values.at(an::k) + 1), 1), NotModelled);
    }
}

TEST(AddRmsNormQuant, RefusesWhatTheApiDoes) {
    const Operator& op = add_rms_norm_quant_operator();
    const auto refusal = [&](const TensorSlot& slot, const std::optional<TensorDescription>& tensor) {
        Call call = op.call_from_fields(options_of(op, "m=4,k=64"));
        call.tensors.set(slot, tensor);
        return refusal_of(op, chip("910B3"), call);
    };
    EXPECT_THAT(refusal(an::second_out, std::nullopt), HasSubstr("161001"));
    EXPECT_THAT(refusal(an::out_norm, {{{4, 64}, bf16}}), HasSubstr("161001"));
    EXPECT_THAT(refusal(an::offset, {{{64}, fp16}}), HasSubstr("161002"));
    EXPECT_THAT(refusal(an::gamma, {{{32}, bf16}}), HasSubstr("161002"));
    EXPECT_THAT(refusal(an::residual, {{{1, 64}, bf16}}), HasSubstr("161002"));
    EXPECT_THAT(refusal(an::scale, {{{64}, fp32}}), HasSubstr("not modelled"));
    EXPECT_THAT(refusal(an::second_scale, {{{64}, bf16}}), HasSubstr("not modelled"));
}

/// AddRmsNormQuant has a beta here, without which its two kernels differ.
TEST(VectorTilings, AnOverrideIsRefusedOrKeepsTheBits) {
    const std::vector<std::tuple<std::string_view, std::string_view, std::string_view>> calls{
        {"dynamic_quant", "910B3", "m=27,k=512"},
        {"dynamic_quant", "910B3", "m=9,k=4096"},
        {"dynamic_quant", "910B3", "m=90,k=100"},
        {"dynamic_quant", "910B3", "m=3,k=16384"},
        {"dynamic_quant", "310P3", "m=50,k=64,x_dtype=float16"},
        {"static_quant", "910B3", "m=50,k=700"},
        {"static_quant", "310P3", "m=3,k=3000,x_dtype=float16"},
        {"dequant_swiglu", "910B3", "m=50,k=200"},
        {"dequant_swiglu", "910B3", "m=50,k=256,experts=3"},
        {"dequant_swiglu", "910B3", "m=70,k=128,experts=32"},
        {"add_rms_norm_quant", "910B3", "m=9,k=200,has_beta=1"}};
    for (const auto& [name, soc, options] : calls) {
        const Operator& op = operator_named(name);
        const QuantizerRun vendors = run_seeded(op, chip(soc), options_of(op, options), 1);
        Count changed = 0;
        for (const std::string_view field : op.tiling_fields()) {
            const Count usual = vendors.plan->summary().tiling[field];
            for (const Count value : {usual, Count{0}, Count{1}, Count{2}, Count{7}, Count{256}, Count{1} << 62}) {
                const Overrides tile{{std::string(field), std::to_string(value)}};
                try {
                    op.plan(chip(soc), op.call_from_fields(options_of(op, options)), tile);
                } catch (const InputError& error) {
                    EXPECT_NE(value, usual) << error.what();
                    continue;
                }
                const QuantizerRun run = run_seeded(op, chip(soc), options_of(op, options), 1, tile);
                EXPECT_EQ(run.plan->summary().vendors, value == usual);
                EXPECT_EQ(run.tensors["out"].chars(), vendors.tensors["out"].chars()) << options << ": " << field;
                changed += run.plan->summary().tiling[field] != usual ? 1 : 0;
            }
        }
        EXPECT_GT(changed, 0) << options;
        EXPECT_THROW(run_seeded(op, chip(soc), options_of(op, options), 1, {{"base_m", "16"}}), InputError);
    }
}

}  // namespace
}  // namespace cubesim
