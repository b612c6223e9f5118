#include "studies/probe/cases.hpp"

#include <fmt/format.h>

#include <cmath>

#include "kernels/quant_matmul/operator.hpp"
#include "model/chip/capabilities.hpp"
#include "model/numbers/scale_word.hpp"
#include "studies/run/planning.hpp"

namespace cubesim {
namespace {

using enum DType;

/// x1 is zero unless a case says otherwise, so the accumulator is the bias.
struct Point {
    DType out;
    std::int32_t accumulator;
    std::uint64_t scale;  ///< a word, or for bfloat16 and int32 output the bits of a float32
    float token_scale = 0;
};

struct OpenPoint {
    int number;
    const char* assumption;
    std::vector<Point> points;
};

std::uint64_t word(float scale, float offset = 0) { return pack_scale(Packer::truncate, scale, offset).bits; }
std::uint64_t plain(float scale) { return std::bit_cast<std::uint32_t>(scale); }

constexpr std::uint64_t signed_bit = 1ULL << ScaleWord::signed_position;
constexpr int saturation_point = 9;
constexpr int padding_point = 14;

std::vector<OpenPoint> open_points() {
    return {
        {1,
         "the accumulator keeps the precision of a float32",
         {{float16, -65569, word(0x1p-4F)}, {float16, 65631, word(0x1p-4F)}}},
        {2, "the per-token order is that of the kernel that the tiler picks", {{bfloat16, 95, plain(0.3F), 2.5F}}},
        {3,
         "the product is rounded to float32 and then to float16, ties to even",
         {{float16, 8955, signed_bit | 0x3FF9A000}, {float16, 2049, word(1)}}},
        {4, "a scale word's float16 result saturates", {{float16, 70000, word(1)}}},
        {5,
         "int8 is rounded, clamped to 9 bits, and then offset",
         {{int8, 1, word(0.5, 1)}, {int8, 5, word(0.5)}, {int8, 300, word(1, -200)}}},
        {6, "bits 0 to 12 of a scale word are ignored", {{float16, 2000, word(1) | 0x1FFF}}},
        {7, "with bit 46 clear the bytes are unsigned", {{int8, -5, plain(1)}, {int8, 200, plain(1)}}},
        {8,
         "-0 and subnormals survive",
         {{float16, 0, word(-1)}, {float16, 1, word(0x1p-24F)}, {bfloat16, 1, plain(0x1p-130F)}}},
        {saturation_point,
         "int32 saturates once, at the end",
         {{int32, INT32_MAX, plain(1)}, {int32, INT32_MAX, plain(1)}}},
        {10,
         "the pre-shift floors, by N + 1 bits",
         {{float16, -7, word(1) | 1ULL << ScaleWord::shift_enable_position}}},
        {11,
         "an infinite multiplier multiplies as IEEE says, and then saturates",
         {{float16, 1, word(INFINITY)}, {float16, 0, word(INFINITY)}}},
        {12, "NaN is 0x7FFF", {{bfloat16, 0, plain(INFINITY)}}},
        {13, "int32 goes to float32 by rounding to nearest even", {{bfloat16, (1 << 25) + (1 << 17) + 3, plain(1)}}},
        {padding_point, "junk in the padding of an NZ weight is harmless", {{float16, 0, word(1)}}},
    };
}

Tensor filled(const Shape& shape, DType dtype, std::uint64_t bits) {
    Tensor tensor = Tensor::allocate(shape, dtype);
    for (Elements i = 0; i < tensor.size(); ++i) store_bits(dtype, tensor.bytes.data(), i, bits);
    return tensor;
}

std::string matmul_sizes(const Problem& problem) {
    return fmt::format("{} {} {} {:d} {} {:d} {} {}", problem.m, problem.k, problem.n, problem.transpose_x2,
                       name_of(problem.x2_scale_dtype), problem.per_token,
                       problem.bias_dtype ? name_of(*problem.bias_dtype) : "none", name_of(problem.out_dtype));
}

bool needs_transposed_weight(const Soc& soc) { return !capabilities_of(soc).has_transposing_load; }

/// Outputs other than float16 and int8 come from kernels that hand their sums to vector cores.
bool has_float_epilogue(const Soc& soc) { return capabilities_of(soc).has_vector_cores; }

ProbeCase point_case(const Soc& soc, const OpenPoint& open, std::size_t index) {
    const Point& point = open.points[index];
    const bool comes_back = open.number == saturation_point && index == 1;
    const Problem problem{.m = 1,
                          .k = comes_back ? 64 : 2,
                          .n = 2,
                          .transpose_x2 = needs_transposed_weight(soc),
                          .x2_scale_dtype = point.out == float16 || point.out == int8 ? uint64 : float32,
                          .per_token = point.token_scale != 0,
                          .bias_dtype = int32,
                          .out_dtype = point.out};
    const bool multiplies = open.number == saturation_point || open.number == padding_point;
    const Tensor x1 = filled({1, problem.k}, int8, multiplies && !comes_back ? 1 : 0);
    if (comes_back) {
        x1.bytes.front() = std::byte{1};
        x1.bytes.back() = std::byte{0xFF};
    }
    const Tensor x2 = filled({problem.x2_shape().bytes(Format::nz)}, int8, open.number == padding_point ? 0x7F : 1);
    for (const Bytes element : {0, 1, 32, 33}) x2.bytes[element] = std::byte{1};
    Tensors inputs{{quant_matmul::x1, x1},
                   {quant_matmul::x2, x2},
                   {quant_matmul::x2_scale, filled({2}, problem.x2_scale_dtype, point.scale)},
                   {quant_matmul::bias, filled({2}, int32, point.accumulator)}};
    if (problem.per_token) inputs.set(quant_matmul::x1_scale, filled({1}, float32, plain(point.token_scale)));
    return {probe_kind::matmul, fmt::format("O{}-{}", open.number, index + 1), matmul_sizes(problem), open.assumption,
            inputs};
}

}  // namespace

Tensor tiled_tensor(const Shape& shape, DType dtype, const std::vector<float>& values) {
    Tensor tensor = Tensor::allocate(shape, dtype);
    for (Elements i = 0; i < tensor.size(); ++i) {
        const float value = values[i % values.size()];
        store_bits(dtype, tensor.bytes.data(), i,
                   is_float(dtype) ? float_bits(dtype, value) : static_cast<std::int64_t>(value));
    }
    return tensor;
}

std::vector<ProbeCase> open_point_cases(const Soc& soc) {
    std::vector<ProbeCase> cases;
    for (const OpenPoint& open : open_points()) {
        for (std::size_t index = 0; index < open.points.size(); ++index) {
            const DType out = open.points[index].out;
            if (has_float_epilogue(soc) || out == float16 || out == int8) cases.push_back(point_case(soc, open, index));
        }
    }
    return cases;
}

std::vector<ProbeCase> random_cases(const Soc& soc) {
    std::vector<Problem> kinds{{.bias_dtype = int32}, {.out_dtype = int8}};
    if (has_float_epilogue(soc)) {
        kinds.push_back({.x2_scale_dtype = float32, .bias_dtype = float32, .out_dtype = bfloat16});
        kinds.push_back({.x2_scale_dtype = float32, .out_dtype = int32});
        kinds.push_back({.x2_scale_dtype = bfloat16, .per_token = true, .out_dtype = bfloat16});
        kinds.push_back({.x2_scale_dtype = float32, .per_token = true, .bias_dtype = float16});
    }
    std::vector<ProbeCase> cases;
    for (Problem problem : kinds) {
        for (const auto& sizes : {std::tuple{7, 200, 90}, {400, 1100, 700}}) {
            std::tie(problem.m, problem.k, problem.n) = sizes;
            problem.transpose_x2 = needs_transposed_weight(soc);
            const SharedPlan plan = quant_matmul_operator().plan({soc}, call_from_problem(problem), {});
            cases.push_back({probe_kind::matmul, fmt::format("random-{}", cases.size() + 1), matmul_sizes(problem),
                             "random calls give our bits", with_random_inputs(plan, cases.size()).inputs});
        }
    }
    return cases;
}

std::vector<ProbeCase> timing_cases(const Soc& soc) {
    std::vector<ProbeCase> cases;
    const auto add = [&](const Problem& problem) {
        cases.push_back({probe_kind::timing, "shape", matmul_sizes(problem), "-"});
    };
    for (const Elements m : {1, 16, 96, 256, 512, 1024, 4096})
        add({.m = m, .k = 4096, .n = 4096, .transpose_x2 = needs_transposed_weight(soc)});
    if (!has_float_epilogue(soc)) return cases;
    Problem layer{.k = 3072, .n = 5120, .x2_scale_dtype = bfloat16, .per_token = true, .out_dtype = bfloat16};
    // The tiler picks the cliffs' block width at m 5696 on 20 cores, and at m 14852 on 24.
    for (const Elements m : {96, 192, 384, 768, 1536, 5696, 14852, 15392}) {
        layer.m = m;
        add(layer);
    }
    return cases;
}

}  // namespace cubesim
