#include <gmock/gmock.h>

#include <set>

#include "kernels/dynamic_quant/tiling.hpp"
#include "tests/kernels/quantizer_calls.hpp"
#include "tests/kernels/quantizer_reference.hpp"

namespace cubesim::dynamic_quant {
namespace {

using namespace test;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// Few cores take many passes each, on small problems.
Platform with_cores(std::string_view name, Count cores) {
    Platform platform = chip(name);
    (platform.soc.is_310p() ? platform.soc.cube_cores : platform.soc.vector_cores) = cores;
    return platform;
}

/// Rows of every kind in turn. The 310P's result is not specified for infinities and NaN.
Tensor awkward_rows(const Shape& shape, DType dtype, bool finite, std::mt19937_64& random) {
    const Elements columns = shape.back();
    std::vector<float> all;
    for (Elements index = 0, first_kind = random() % 10; index < element_count(shape) / columns; ++index) {
        std::vector<float> row = uniform_floats(random, columns, -1, 1);
        const auto scale_by = [&](float factor) { std::ranges::for_each(row, [=](float& value) { value *= factor; }); };
        float& anywhere = row[random() % columns];
        switch ((first_kind + index) % 10) {
            case 0: scale_by(0); break;
            case 1: anywhere = finite ? -65504 : -INFINITY; break;
            case 2: anywhere = finite ? 3 : NAN; break;
            case 3:  // every product is a tie
                std::ranges::for_each(row, [](float& value) { value = std::floor(value * 127) + 0.5F; });
                anywhere = 127;
                break;
            case 4: scale_by(dtype == bf16 ? 1e-38F : 1e-4F); break;  // the multiplier overflows
            case 5: row.back() = -2; break;
            case 6: row[std::max<Elements>(columns / 64 * 64 - 1, 0)] = 2; break;
            default: scale_by(std::ldexp(1.3F, static_cast<int>(random() % 16) - 6));
        }
        all.insert(all.end(), row.begin(), row.end());
    }
    return tensor_of(shape, dtype, all);
}

std::vector<float> smoothed_row(const Tensors& tensors, Elements row, bool applies_smooth) {
    const Elements columns = tensors[x].shape.back();
    std::vector<float> values(columns);
    for (Elements column = 0; column < columns; ++column) {
        values[column] = tensors[x].as_float(row * columns + column);
        if (applies_smooth && tensors[smooth]) values[column] *= tensors[smooth].as_float(column);
    }
    return values;
}

/// Returns the kernel that ran.
std::string expect_reference_bits(const Platform& platform, const Shape& shape, DType dtype, bool smooths,
                                  std::mt19937_64& random, const ValueOptions& options = {}) {
    const bool on_310p = platform.soc.is_310p();
    const Elements columns = shape.back();
    Tensors inputs{{x, awkward_rows(shape, dtype, on_310p, random)}};
    if (smooths) inputs.set(smooth, tensor_of({columns}, dtype, uniform_floats(random, columns, -2, 2)));
    const auto [plan, tensors] = run_quantizer(dynamic_quant_operator(), platform, inputs, {}, options);
    const std::string kernel(plan->summary().kernel);
    const RowRules rules{
        .reciprocal_scale =
            kernel == "single_buffered" || kernel == "long_row" || platform.options.is_on(cann8_quantizer),
        .blind_spot = kernel == "single_buffered" && columns >= 16448 && !platform.options.is_on(no_blind_spot),
        .in_chunks = kernel == "long_row"};
    const std::vector<std::int8_t> values = int8_values(tensors[out]);
    for (Elements row = 0; row < tensors[out_scale].size(); ++row) {
        const std::vector<float> input = smoothed_row(tensors, row, !on_310p);
        const QuantizedRow expected = on_310p ? reference_row_on_310p(input) : reference_row_on_a2(input, rules);
        const bool same_scale = std::isnan(expected.scale)
                                    ? std::isnan(tensors[out_scale].as_float(row))
                                    : tensors[out_scale].bits(row) == std::bit_cast<std::uint32_t>(expected.scale);
        if (same_scale && std::equal(expected.values.begin(), expected.values.end(), &values[row * columns])) continue;
        ADD_FAILURE() << kernel << " differs in row " << row << (same_scale ? "" : "'s scale") << " of "
                      << plan->summary().title;
        break;
    }
    return kernel;
}

TEST(DynamicQuant, EveryKernelGivesTheReferenceBits) {
    struct Case {
        std::string_view kernel;
        Shape shape;
        bool smooths = false;
    };
    const std::vector<Case> on_a2{
        {"listed_width", {19, 4096}},       {"listed_width", {13, 4096}, true},
        {"listed_width", {10, 5120}, true}, {"listed_width", {5, 10240}},
        {"multi_row", {2, 140, 128}},       {"multi_row", {27, 1000}, true},
        {"multi_row", {11, 2040}, true},    {"multi_row", {3, 12736}, true},
        {"multi_row", {3, 16320}},          {"double_buffered", {2, 3, 200, 7}},
        {"double_buffered", {10, 1}},       {"double_buffered", {50, 1021}, true},
        {"double_buffered", {5, 15023}},    {"double_buffered", {3, 10271}, true},
        {"single_buffered", {10, 16447}},   {"single_buffered", {10, 16448}},
        {"single_buffered", {10, 17743}},   {"single_buffered", {5, 11487}, true},
        {"long_row", {10, 17745}},          {"long_row", {10, 20481}, true},
    };
    std::mt19937_64 random(1);
    for (const auto& [kernel, shape, smooths] : on_a2) {
        for (const DType dtype : {bf16, fp16})
            EXPECT_EQ(expect_reference_bits(with_cores("910B3", 2), shape, dtype, smooths, random), kernel);
    }
    const std::vector<Case> on_310p{
        {"v200_whole", {48, 4096}},        {"v200_whole", {3, 384, 32}},  {"v200_ragged", {1, 576}},
        {"v200_ragged", {300, 608}, true}, {"v200_long_row", {27, 4128}}, {"v200_long_row", {19, 8192}},
    };
    for (const auto& [kernel, shape, smooths] : on_310p)
        EXPECT_EQ(expect_reference_bits(with_cores("310P3", 2), shape, fp16, smooths, random), kernel);
}

TEST(DynamicQuant, SeededCallsGiveTheReferenceBitsOnEveryHostPath) {
    std::mt19937_64 random(2);
    std::set<std::string> kernels;
    for (int call = 0; call < 60; ++call) {
        Platform platform = chip(std::array{"910B2", "910B3", "310P3"}[call % 3]);
        platform.options.set(cann8_quantizer, call % 7 == 0).set(no_blind_spot, call % 5 == 0);
        const bool on_310p = platform.soc.is_310p();
        const Elements step = on_310p ? 32 : std::array{1, 8}[random() % 2];
        const Elements columns = round_up(1 + random() % std::array{200, 3000, 20000}[random() % 3], step);
        const Elements rows = 1 + random() % std::min<Elements>(100'000 / columns, 150);
        const ValueOptions options{.host_isa = call % 2 == 0 ? HostIsa::portable : best_host_isa()};
        kernels.insert(expect_reference_bits(platform, {rows, columns}, on_310p || random() % 2 == 0 ? fp16 : bf16,
                                             random() % 3 == 0, random, options));
    }
    EXPECT_GE(kernels.size(), 5);
}

QuantizerRun quantize_row(const Platform& platform, DType dtype, std::vector<float> row, Elements columns = 0) {
    row.resize(std::max(columns, std::ssize(row)));
    return run_quantizer(dynamic_quant_operator(), platform, {{x, tensor_of({1, std::ssize(row)}, dtype, row)}});
}

std::vector<std::int8_t> first_values(const QuantizerRun& run, Elements count) {
    std::vector<std::int8_t> values = int8_values(run.tensors[out]);
    values.resize(count);
    return values;
}

TEST(DynamicQuant, MultipliesByAnExactlyRoundedQuotient) {
    EXPECT_THAT(first_values(quantize_row(chip("910B3"), bf16, {1.15625, 0.578125}), 2), ElementsAre(127, 64));
    EXPECT_THAT(first_values(quantize_row(chip("910B3"), bf16, {1.1875, 0.59375}), 2), ElementsAre(127, 63));
}

TEST(DynamicQuant, TiesGoToEvenOnA2AndAwayOnThe310P) {
    const std::vector<float> row{127, 0.5, 1.5, 2.5};
    EXPECT_THAT(first_values(quantize_row(chip("910B3"), fp16, row, 32), 4), ElementsAre(127, 0, 2, 2));
    EXPECT_THAT(first_values(quantize_row(chip("310P3"), fp16, row, 32), 4), ElementsAre(127, 1, 2, 3));
}

TEST(DynamicQuant, The310PsMultiplierSaturates) {
    EXPECT_THAT(first_values(quantize_row(chip("310P3"), fp16, {0x1p-10, 0x1p-11}, 32), 2), ElementsAre(64, 32));
}

TEST(DynamicQuant, TheBlindSpotHasAWarningAndASwitch) {
    std::vector<float> row(17408, 1);
    row.back() = -2;
    Platform platform = chip("910B3");
    const QuantizerRun blind = quantize_row(platform, bf16, row);
    EXPECT_EQ(int8_values(blind.tensors[out]).front(), 127);
    EXPECT_EQ(int8_values(blind.tensors[out]).back(), -128);
    EXPECT_THAT(blind.plan->warnings, ElementsAre(AllOf(HasSubstr("17344 to 17407"), HasSubstr("--no-blind-spot"))));
    EXPECT_THAT(quantize_row(platform, bf16, {}, 16447).plan->warnings, IsEmpty());

    platform.options.set(no_blind_spot, true);
    const QuantizerRun seeing = quantize_row(platform, bf16, row);
    EXPECT_EQ(int8_values(seeing.tensors[out]).front(), 64);
    EXPECT_EQ(int8_values(seeing.tensors[out]).back(), -127);
    EXPECT_THAT(seeing.plan->warnings, IsEmpty());
}

Call dynamic_call(Elements rows, Elements columns, DType dtype = fp16, bool smooths = false) {
    return dynamic_quant_operator().call_from_fields(
        Values().set(m, rows).set(k, columns).set(x_dtype, dtype).set(smoothed, smooths));
}

TEST(DynamicQuant, WarnsOfWhatThe310PGetsWrong) {
    const auto plan_for = [](const Call& call) { return dynamic_quant_operator().plan(chip("310P3"), call, {}); };
    EXPECT_THAT(plan_for(dynamic_call(8, 64, fp16, true))->mistakes, ElementsAre(HasSubstr("ignores smoothScales")));
    // A C program's call has no attributes, and its scale may end where its memory does.
    EXPECT_THAT(plan_for({dynamic_call(9, 64).tensors})->warnings, ElementsAre(HasSubstr("past the end")));
    EXPECT_THAT(plan_for({dynamic_call(8, 64).tensors})->warnings, IsEmpty());
    EXPECT_THAT(plan_for(dynamic_call(9, 64))->warnings, IsEmpty());
}

TEST(DynamicQuant, TilesAsTheVendorDoes) {
    using Runs = std::vector<std::pair<Count, Elements>>;  // so many cores take so many rows each
    const auto expect = [](std::string_view soc, Elements rows, Elements columns, Variant variant, Elements per_pass,
                           const Runs& runs) {
        TileChoices none(dynamic_quant_operator(), {});
        const Tiling tiling = choose_tiling({{{rows, columns}, fp16}}, chip(soc), none);
        Runs found;
        for (Count core = 0; core < tiling.cores; ++core) {
            const Elements size = tiling.rows_of_core(core, rows).size;
            if (found.empty() || found.back().second != size) found.emplace_back(0, size);
            ++found.back().first;
        }
        EXPECT_EQ(std::tuple(tiling.variant, tiling.rows_per_pass, found), std::tuple(variant, per_pass, runs))
            << rows << " x " << columns;
    };
    expect("910B2", 27, 512, Variant::multi_row, 27, {{1, 27}});
    expect("910B2", 16, 5120, Variant::listed_width, 3, {{5, 3}, {1, 1}});
    expect("910B2", 256, 6144, Variant::multi_row, 2, {{16, 6}, {32, 5}});
    expect("910B2", 100, 96, Variant::double_buffered, 3, {{4, 3}, {44, 2}});
    expect("910B2", 100, 25600, Variant::long_row, 1, {{4, 3}, {44, 2}});
    expect("310P3", 100, 2048, Variant::v200_ragged, 16, {{6, 16}, {1, 0}, {1, 4}});
    // The core counts of published profiles.
    expect("910_9362", 2, 4096, Variant::multi_row, 2, {{1, 2}});
    expect("910_9362", 32, 7168, Variant::multi_row, 2, {{16, 2}});
    expect("910_9362", 32, 4224, Variant::multi_row, 3, {{2, 4}, {8, 3}});
    // Either side of each limit.
    expect("910B2", 384, 4096, Variant::listed_width, 4, {{48, 8}});
    expect("910B2", 385, 4096, Variant::multi_row, 3, {{1, 9}, {47, 8}});
    expect("910B2", 1, 120, Variant::double_buffered, 1, {{1, 1}});
    expect("910B2", 1, 16328, Variant::single_buffered, 1, {{1, 1}});
    expect("910B2", 1, 17744, Variant::single_buffered, 1, {{1, 1}});
    expect("310P3", 1536, 64, Variant::v200_whole, 192, {{8, 192}});
    expect("310P3", 4608, 480, Variant::v200_whole, 72, {{8, 576}});
}

TEST(DynamicQuant, RefusesWhatTheApiRefuses) {
    const auto refusal = [](const TensorSlot& slot, std::optional<TensorDescription> tensor) {
        Call call = dynamic_call(4, 64, fp16, true);
        call.tensors.set(slot, std::move(tensor));
        return refusal_of(dynamic_quant_operator(), chip("910B3"), call);
    };
    const auto invalid = [](const char* text) { return AllOf(HasSubstr("161002"), HasSubstr(text)); };
    for (const TensorSlot& slot : {x, out, out_scale}) EXPECT_THAT(refusal(slot, {}), HasSubstr("161001"));
    EXPECT_EQ(refusal(smooth, {}), "");
    EXPECT_THAT(refusal(x, {{{4, 64}, DType::float32}}), invalid("x is float32"));
    EXPECT_THAT(refusal(x, {{{64}, fp16}}), invalid("2 to 8 dimensions"));
    EXPECT_THAT(refusal(x, {{{4, 64}, fp16, Format::nz}}), testing::StartsWith("not modelled: x in NZ"));
    EXPECT_THAT(refusal(smooth, {{{64}, bf16}}), invalid("smoothScales is bfloat16"));
    EXPECT_THAT(refusal(smooth, {{{1, 64}, fp16}}), invalid("smoothScales has shape"));
    EXPECT_THAT(refusal(out, {{{4, 32}, DType::int8}}), invalid("y has shape"));
    EXPECT_THAT(refusal(out, {{{4, 64}, DType::int32}}), invalid("y has shape (4, 512)"));
    EXPECT_THAT(refusal(out_scale, {{{4, 1}, DType::float32}}), invalid("scale has shape"));
    EXPECT_THAT(refusal(group_index, {{{1}, DType::int32}}), testing::StartsWith("not modelled"));
    EXPECT_THAT(refusal(out_offset, {{{4}, DType::float32}}), testing::StartsWith("not modelled"));
    EXPECT_THAT(refusal_of(dynamic_quant_operator(), chip("310P3"), dynamic_call(4, 64, bf16)), invalid("no bfloat16"));
    EXPECT_THAT(refusal_of(dynamic_quant_operator(), chip("310P3"), dynamic_call(4, 48)), HasSubstr("561103"));
    EXPECT_THAT(refusal_of(dynamic_quant_operator(), chip("910B3"), dynamic_call(1 << 20, 1 << 20)), invalid("bytes"));
}

TEST(DynamicQuant, AnEmptyInputLaunchesNothing) {
    const auto [plan, tensors] = run_quantizer(dynamic_quant_operator(), chip("910B3"), {{x, Tensor{{0, 64}, bf16}}});
    EXPECT_THAT(plan->program().launches, IsEmpty());
    EXPECT_EQ(tensors[out].shape, (Shape{0, 64}));
}

TEST(DynamicQuant, ItsExplainerAcceptsOnlyWholeRowsThatAreOneUlpOff) {
    std::mt19937_64 random(3);
    for (const Elements columns : {256, 16384}) {
        // Odd multiples of peak / 254 lie at ties, so every error of the multiplier shows.
        std::vector<float> row(columns, 0.59375);
        row.front() = 1.1875;
        const auto [plan, tensors] = quantize_row(chip("910B3"), bf16, row);
        const auto accepts = [&](const QuantizedRow& device) {
            const Tensor values = tensor_of({1, columns}, DType::int8, {device.values.begin(), device.values.end()});
            const Tensor scale = tensor_of({1}, DType::float32, {device.scale});
            const Leeway leeway = plan->explainer(tensors, {})
                                      ->leeway({{out, tensors[out], values}, {out_scale, tensors[out_scale], scale}});
            return leeway.outputs[out].chars() == values.chars() && leeway.outputs[out_scale].chars() == scale.chars();
        };
        const bool reciprocal = columns > 256;
        QuantizedRow device = reference_row_on_a2(row, {.reciprocal_scale = reciprocal, .multiplier_ulps = 1});
        ASSERT_NE(device.values, int8_values(tensors[out]));
        EXPECT_TRUE(accepts(device));
        EXPECT_EQ(accepts(reference_row_on_a2(row, {.reciprocal_scale = reciprocal, .multiplier_ulps = 4})),
                  !reciprocal);
        device.values[1 + random() % (columns - 1)] = 63;
        EXPECT_FALSE(accepts(device));
    }
}

}  // namespace
}  // namespace cubesim::dynamic_quant
