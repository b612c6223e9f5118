#include "kernels/quant_matmul/operator.hpp"

#include "tests/support/programs.hpp"

namespace cubesim {
namespace {

using enum DType;

namespace qm = quant_matmul;

template <class Member>
void change(Call& call, const TensorSlot& slot, Member TensorDescription::* member,
            const std::type_identity_t<Member>& value) {
    TensorDescription tensor = *call.tensors[slot];
    tensor.*member = value;
    call.tensors.set(slot, tensor);
}

int status_of(const Call& call, const char* soc = "910B3", bool allow_cann9 = false) {
    try {
        validate(call, load_soc(soc), allow_cann9);
        return 0;
    } catch (const Refusal& refusal) {
        return static_cast<int>(refusal.status());
    }
}

TEST(Validation, ExactlyTheRowsOfTheTableOfTypesPass) {
    constexpr std::array all{int8, int32, int64, uint64, float16, bfloat16, float32};
    std::array<Count, 3> admitted{};
    for (const DType out : all) {
        for (const DType scale : all) {
            for (const DType bias : all) {
                for (const bool per_token : {false, true}) {
                    const Call call = call_from_problem({.m = 4,
                                                         .k = 32,
                                                         .n = 64,
                                                         .transpose_x2 = true,
                                                         .x2_scale_dtype = scale,
                                                         .per_token = per_token,
                                                         .bias_dtype = bias,
                                                         .out_dtype = out});
                    const bool by_word =
                        !per_token && holds_scale_words(scale) && bias == int32 && (out == float16 || out == int8);
                    const bool float_scale = scale == float32 || scale == bfloat16;
                    const bool usual_bias = bias == int32 || bias == float32 || bias == out;
                    const bool by_floats = (out == bfloat16 && float_scale && usual_bias) ||
                                           (out == float16 && per_token && scale == float32 && usual_bias);
                    const bool raw = !per_token && out == int32 && float_scale && bias == int32;
                    const std::array valid{by_word || by_floats || raw, by_word,
                                           by_word || (by_floats && out == float16 && bias == int32)};
                    const std::array statuses{status_of(call), status_of(call, "310P3"),
                                              status_of(call, "310P3", true)};
                    for (int chip = 0; chip < 3; ++chip) {
                        ASSERT_EQ(statuses[chip], valid[chip] ? 0 : 161002)
                            << name_of(out) << name_of(scale) << name_of(bias) << per_token << chip;
                        admitted[chip] += valid[chip] ? 1 : 0;
                    }
                }
            }
        }
    }
    EXPECT_EQ(admitted, (std::array<Count, 3>{21, 4, 5}));
}

TEST(Validation, EachRuleNamesItselfAndTheArgument) {
    const std::vector<std::tuple<void (*)(Call&), int, const char*>> cases{
        {[](Call& call) { call.tensors.erase(qm::x2_scale); }, 161001, "R1: x2Scale"},
        {[](Call& call) { call.tensors.set(qm::y_scale, TensorDescription{{1}, float32}); }, 161002, "R2: yScale"},
        {[](Call& call) { change(call, qm::x2, &TensorDescription::storage_shape, {33, 64}); }, 161002, "R3: x2"},
        {[](Call& call) { change(call, qm::x1, &TensorDescription::shape, {32}); }, 161002, "R4: x1"},
        {[](Call& call) { call.tensors.set(qm::x2_offset, TensorDescription{{64}, float32}); }, 161002, "R6: x2Offset"},
        {[](Call& call) { call.attributes.set(qm::transpose_x1, true); }, 161002, "R7: x1"},
        {[](Call& call) { change(call, qm::x2_scale, &TensorDescription::shape, {63}); }, 161002, "R10: x2Scale"},
        {[](Call& call) { call = call_from_problem({.m = 4, .k = 32, .n = 64, .x1_batch = {2}, .x2_batch = {3}}); },
         161002, "R11"},
        {[](Call& call) { call.tensors.set(qm::bias, TensorDescription{{2, 1, 64}, int32}); }, 161002, "R12: bias"},
        {[](Call& call) { change(call, qm::out, &TensorDescription::shape, {64, 4}); }, 161002, "R13: out"},
        {[](Call& call) { change(call, qm::x1, &TensorDescription::format, Format::nz); }, 161002, "R14: x1"},
        {[](Call& call) { change(call, qm::x1, &TensorDescription::shape, {0, 32}); }, 161002, "R15: x1"},
        {[](Call& call) { call = call_from_problem({.m = 4, .k = 1, .n = 64}); }, 561103, "R16: x2"},
    };
    for (const auto& [spoil, status, words] : cases) {
        Call call = call_from_problem({.m = 4, .k = 32, .n = 64});
        spoil(call);
        EXPECT_EQ(status_of(call), status) << words;
        EXPECT_THAT([&] { validate(call, load_soc("910B3"), false); }, test::throws_with<Refusal>(words));
    }
}

}  // namespace
}  // namespace cubesim
