#include <fmt/format.h>

#include <cmath>

#include "kernels/dynamic_quant/problem.hpp"
#include "kernels/static_quant/operator.hpp"
#include "studies/probe/cases.hpp"

namespace cubesim {
namespace {

/// The 310P writes scales eight at a time.
constexpr Elements question_rows = 8;

struct Question {
    std::string_view assumption;
    std::optional<Family> family;
    DType dtype;
    std::vector<float> row;
};

std::vector<float> padded_to_a_block(std::vector<float> row) {
    row.resize(data_block_bytes);
    return row;
}

std::vector<Question> questions() {
    std::vector<float> long_row(17408, 1);
    long_row.back() = -2;
    using enum Family;
    return {
        {"DynamicQuant multiplies by 127 / peak, and does not divide by the scale",
         atlas_a2,
         DType::bfloat16,
         {1.15625, 0.578125}},
        {"the vector unit rounds 127 / 1.1875 exactly", atlas_a2, DType::bfloat16, {1.1875, 0.59375}},
        {"the peak of a row of 17408 leaves out its last 64 columns", atlas_a2, DType::bfloat16, long_row},
        {"DynamicQuant's ties go to even on A2/A3, and away from zero on the 310P", std::nullopt, DType::float16,
         padded_to_a_block({127, 0.5, 1.5, 2.5})},
        {"the multiplier of a small peak saturates at 65504", atlas_310p, DType::float16,
         padded_to_a_block({0x1p-10, 0x1p-11})},
    };
}

/// Quantize divides on the vector unit and then adds a zero point. Each quotient is scaled to where a float32's ULP is
/// 1, and its zero point is minus the exactly rounded one, so the output is the divide's error in ULPs.
ProbeCase division_case(std::string name) {
    std::vector<float> dividends;
    std::vector<float> divisors;
    std::vector<float> zero_points;
    for (const bool scales_dividend : {true, false}) {
        for (Elements index = 0; index < tabled_peaks; ++index) {
            const float quotient = dynamic_quant::peak_value_of(DType::int8) / tabled_peak(index);
            const int shift = binary32::fraction_bits - std::ilogb(quotient);
            dividends.push_back(std::ldexp(dynamic_quant::peak_value_of(DType::int8), scales_dividend ? shift : 0));
            divisors.push_back(std::ldexp(tabled_peak(index), scales_dividend ? 0 : -shift));
            zero_points.push_back(-std::ldexp(quotient, shift));
        }
    }
    const Elements columns = std::ssize(dividends);
    return {probe_kind::divisions,
            std::move(name),
            fmt::format("1 {} float32", columns),
            "the vector divide is at most one ULP off, and its error does not depend on the exponents",
            {{static_quant::x, tiled_tensor({1, columns}, DType::float32, dividends)},
             {static_quant::scale, tiled_tensor({columns}, DType::float32, divisors)},
             {static_quant::offset, tiled_tensor({columns}, DType::int32, zero_points)}}};
}

}  // namespace

std::vector<ProbeCase> quantizer_cases(const Soc& soc) {
    std::vector<ProbeCase> cases;
    int number = 0;
    for (const auto& [assumption, family, dtype, row] : questions()) {
        ++number;
        if (family.value_or(soc.family) != soc.family) continue;
        cases.push_back({probe_kind::dynamic_quant,
                         fmt::format("Q{}-1", number),
                         fmt::format("{} {} {}", question_rows, row.size(), name_of(dtype)),
                         std::string(assumption),
                         {{dynamic_quant::x, tiled_tensor({question_rows, std::ssize(row)}, dtype, row)}}});
    }
    if (!soc.is_310p()) cases.push_back(division_case(fmt::format("Q{}-1", number + 1)));
    return cases;
}

}  // namespace cubesim
