// Questions about float arithmetic that the vendor's manual leaves open.
#include <fmt/format.h>

#include <cmath>

#include "kernels/add_rms_norm_quant/operator.hpp"
#include "kernels/dequant_swiglu/operator.hpp"
#include "studies/probe/cases.hpp"

namespace cubesim {
namespace {

float nearest_bfloat16(double value) {
    return static_cast<float>(value_of(DType::bfloat16, float_bits(DType::bfloat16, static_cast<float>(value))));
}

/// A row has one gate that is not zero, so its scale shows that gate's SiLU as a float32.
ProbeCase exp_case() {
    constexpr Elements rows = 1024;
    constexpr Elements columns = 32;
    constexpr float lowest_gate = -24;
    constexpr float gate_step = 1.0F / 32;
    std::vector<float> values(rows * columns);
    for (Elements row = 0; row < rows; ++row) {
        values[row * columns] = lowest_gate + gate_step * static_cast<float>(row);
        values[row * columns + columns / 2] = 1;
    }
    return {probe_kind::swiglu,
            "V1-1",
            fmt::format("{} {} float16", rows, columns),
            "SiLU, which is an EXP and a DIV, is within the tolerance that verify allows",
            {{dequant_swiglu::x, tiled_tensor({rows, columns}, DType::float16, values)}}};
}

/// Row i must hold a 1 in column i, where the norm is then 1 / root mean square. Beta takes 8 bits off that, the scale
/// makes its ULP 1, and the zero point takes 8 more off. So y is off by as many as that factor is in ULPs.
ProbeCase norm_case(std::string name, std::string assumption, const std::vector<std::vector<float>>& rows) {
    namespace an = add_rms_norm_quant;
    const Elements columns = std::ssize(rows.front());
    std::vector<float> values;
    std::vector<float> gamma(columns);
    std::vector<float> beta(columns);
    std::vector<float> scale(columns, 1);
    std::vector<float> offset(columns);
    for (std::size_t index = 0; index < rows.size(); ++index) {
        double squares = 0;
        for (const double value : rows[index]) squares += value * value;
        const double factor = 1 / std::sqrt(squares / static_cast<double>(columns) + an::default_epsilon);
        gamma[index] = 1;
        beta[index] = -nearest_bfloat16(factor);
        scale[index] = std::ldexp(1.0F, std::ilogb(factor) - binary32::fraction_bits);
        offset[index] = -nearest_bfloat16((factor + beta[index]) / scale[index]);
        values.insert(values.end(), rows[index].begin(), rows[index].end());
    }
    const Shape matrix{std::ssize(rows), columns};
    const auto vector_of = [&](const std::vector<float>& each) {
        return tiled_tensor({columns}, DType::bfloat16, each);
    };
    return {probe_kind::norm,
            std::move(name),
            fmt::format("{} {} bfloat16", rows.size(), columns),
            std::move(assumption),
            {{an::x, tiled_tensor(matrix, DType::bfloat16, values)},
             {an::residual, tiled_tensor(matrix, DType::bfloat16, {0})},
             {an::gamma, vector_of(gamma)},
             {an::beta, vector_of(beta)},
             {an::scale, vector_of(scale)},
             {an::offset, vector_of(offset)}}};
}

/// A row has two squares, so their order does not matter.
ProbeCase sqrt_case() {
    constexpr Elements columns = 256;
    std::vector<std::vector<float>> rows(columns - 1, std::vector<float>(columns));
    for (std::size_t index = 0; index < rows.size(); ++index) {
        rows[index][index] = 1;
        rows[index].back() = static_cast<float>(index) / 64;
    }
    return norm_case("V2-1", "1 / SQRT is within the tolerance that verify allows", rows);
}

/// After a 1 come 63 squares of half its ULP. Added to it one by one they are all lost, and in a tree only the first.
ProbeCase order_case(std::string name, std::string assumption, Elements spacing) {
    std::vector<float> row(vector_lanes * spacing);
    for (Elements term = 0; term < vector_lanes; ++term) row[term * spacing] = term == 0 ? 1 : 0x1p-12F;
    return norm_case(std::move(name), std::move(assumption), {row});
}

struct CubeQuestion {
    std::string_view assumption;
    std::vector<std::pair<Elements, float>> terms;  ///< by their place in k
    float answer;
};

/// A row of bfloat16 times a column of ones. A later group takes 2^24 away again, so that bfloat16 can hold the answer.
std::vector<CubeQuestion> cube_questions() {
    constexpr float large = 0x1p24F;
    return {
        {"the cube adds a group of 16 products in more bits than a float32",
         {{0, large}, {1, 1}, {2, 1}, {32, -large}},
         2},
        {"the cube rounds a sum to even, and does not truncate it", {{0, large}, {1, 3}, {32, -large}}, 4},
        {"the cube rounds its sum after each group of 16", {{0, large}, {1, 1}, {16, 1}, {32, -large}}, 0},
        {"the cube keeps a small term beside large ones", {{0, 0x1p30F}, {1, 1}, {2, -0x1p30F}}, 1},
        {"the cube keeps subnormals", {{0, 0x1p-130F}}, 0x1p-130F},
    };
}

ProbeCase cube_case(std::size_t number, const CubeQuestion& question) {
    constexpr Elements depth = 64;
    std::vector<float> row(depth);
    for (const auto& [place, value] : question.terms) row[place] = value;
    return {probe_kind::float_matmul,
            fmt::format("C{}-1", number),
            fmt::format("{} {} bfloat16", fractal_rows, depth),
            std::string(question.assumption),
            {{"x1", tiled_tensor({fractal_rows, depth}, DType::bfloat16, row)},
             {"x2", tiled_tensor({depth, fractal_rows}, DType::bfloat16, {1})},
             {"assumed", tiled_tensor({fractal_rows, fractal_rows}, DType::bfloat16, {question.answer})}}};
}

}  // namespace

std::vector<ProbeCase> float_cases(const Soc& soc) {
    if (soc.is_310p()) return {};
    std::vector<ProbeCase> cases{
        exp_case(), sqrt_case(),
        order_case("V3-1", "REDUCE_SUM adds its lanes as a tree, and not one after another", 1),
        order_case("V3-2", "a norm adds its groups of 64 lanes one after another", vector_lanes)};
    std::size_t number = 0;
    for (const CubeQuestion& question : cube_questions()) cases.push_back(cube_case(++number, question));
    return cases;
}

}  // namespace cubesim
