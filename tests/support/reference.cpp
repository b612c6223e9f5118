#include "tests/support/reference.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <random>

namespace cubesim::test {
namespace {

template <class Value>
Value element(const Blob& blob, std::int64_t index) {
    Value value;
    std::memcpy(&value, &blob.at(index * sizeof(Value)), sizeof(Value));
    return value;
}

void append(Blob& blob, std::uint64_t bits, std::int64_t bytes) {
    for (int i = 0; i < bytes; ++i) blob.push_back(static_cast<std::byte>(bits >> (8 * i)));
}

/// Rounds in double arithmetic, where every step is exact.
std::uint16_t to_half(float value, DType dtype, bool saturate) {
    const int fraction_bits = dtype == DType::float16 ? 10 : 7;
    const int min_exponent = dtype == DType::float16 ? -14 : -126;
    const std::int64_t infinity = dtype == DType::float16 ? 0x7C00 : 0x7F80;
    if (std::isnan(value)) return saturate ? 0 : 0x7FFF;
    std::int64_t code = infinity;
    if (std::isfinite(value)) {
        const int exponent = value == 0 ? min_exponent : std::max(std::ilogb(value), min_exponent);
        code = std::llrint(std::ldexp(std::fabs(double{value}), fraction_bits - exponent)) +
               (std::int64_t{exponent - min_exponent} << fraction_bits);
    }
    return std::min(code, saturate ? infinity - 1 : infinity) | (std::signbit(value) ? 0x8000 : 0);
}

float float_element(const Blob& blob, DType dtype, std::int64_t index) {
    if (dtype == DType::float32) return element<float>(blob, index);
    const std::uint32_t half = element<std::uint16_t>(blob, index);
    if (dtype == DType::bfloat16) return std::bit_cast<float>(half << 16);
    const int exponent = static_cast<int>(half >> 10) & 31;
    const auto fraction = static_cast<float>(half & 1023);
    const float special = fraction == 0 ? INFINITY : NAN;
    const float magnitude = exponent == 31  ? special
                            : exponent == 0 ? std::ldexp(fraction, -24)
                                            : std::ldexp(fraction + 1024, exponent - 25);
    return half >= 0x8000 ? -magnitude : magnitude;
}

std::uint64_t through_scale_word(std::int32_t sum, std::uint64_t word, const Problem& problem, bool on_310p) {
    const auto bit = [&](int position) { return (word >> position & 1) != 0; };
    const bool scalar_310p = on_310p && !problem.per_channel;
    double value = sum;
    if (bit(36)) value = std::clamp(std::floor(value / (2 << (word >> 32 & 15))), -32768.0, 32767.0);
    float product = static_cast<float>(value) * std::bit_cast<float>(static_cast<std::uint32_t>(word >> 13 << 13));
    if (scalar_310p && bit(47) && !(product > 0)) product = 0;
    if (problem.out_dtype == DType::float16) return to_half(product, DType::float16, true);
    const double offset = static_cast<double>(word >> 37 & 255) - (bit(45) ? 256 : 0);
    const double level = (std::isnan(product) ? 0 : std::clamp<double>(std::nearbyint(product), -256, 255)) + offset;
    return static_cast<std::int64_t>(bit(46) || scalar_310p ? std::clamp(level, -128.0, 127.0)
                                                            : std::clamp(level, 0.0, 255.0));
}

std::uint64_t through_floats(std::int32_t sum, const Inputs& inputs, const Arithmetic& arithmetic, std::int64_t row,
                             std::int64_t column, std::int64_t bias_index) {
    const Problem& problem = inputs.problem;
    float scale = float_element(inputs.x2_scale, problem.x2_scale_dtype, problem.per_channel ? column : 0);
    const float token = problem.per_token ? element<float>(inputs.x1_scale, row) : 1;
    auto value = static_cast<float>(sum);
    if (arithmetic.on_310p) return to_half(value * scale * token, DType::float16, true);
    if (arithmetic.scales_first) {
        value = token * scale * value;
    } else {
        if (problem.x2_scale_dtype == DType::float32 || !problem.per_channel) scale += 0.0F;
        value *= scale;
        if (problem.per_token || problem.float_bias()) value += 0.0F;
        if (problem.per_token) value *= token;
    }
    if (problem.float_bias()) value += float_element(inputs.bias, *problem.bias_dtype, bias_index);
    return to_half(value, problem.out_dtype, arithmetic.saturate);
}

/// Row-major matrices with k as the last axis.
std::vector<std::int8_t> with_k_last(const Blob& blob, std::int64_t lines, std::int64_t k, bool k_first) {
    std::vector<std::int8_t> values(blob.size());
    for (std::int64_t i = 0; i < std::ssize(blob); ++i) {
        const std::int64_t start = i / (lines * k) * lines * k;
        values[i] = static_cast<std::int8_t>(blob[k_first ? start + i % k * lines + (i - start) / k : i]);
    }
    return values;
}

/// For each output matrix, the operand's matrix.
std::vector<std::int64_t> broadcast(Shape own, const Shape& other) {
    Shape others = other;
    own.insert(own.begin(), 4 - own.size(), 1);
    others.insert(others.begin(), 4 - others.size(), 1);
    std::vector<std::int64_t> indices{0};
    for (int axis = 0; axis < 4; ++axis) {
        std::vector<std::int64_t> longer;
        for (const std::int64_t index : indices) {
            for (std::int64_t i = 0; i < std::max(own[axis], others[axis]); ++i)
                longer.push_back(index * own[axis] + (own[axis] == 1 ? 0 : i));
        }
        indices = longer;
    }
    return indices;
}

class RandomValues {
public:
    RandomValues(std::uint64_t seed, bool extreme) : engine_(seed), extreme_(extreme) {}

    std::uint64_t bits(DType dtype, float typical) {
        if (rare()) return dtype == DType::int32 ? int32_edge() : edge_of(dtype);
        const float value = typical * std::uniform_real_distribution<float>(-1, 1)(engine_);
        switch (dtype) {
            case DType::int8: return engine_();
            case DType::int32: return static_cast<std::int32_t>(value);
            case DType::float32: return std::bit_cast<std::uint32_t>(value);
            case DType::float16:
            case DType::bfloat16: return to_half(value, dtype, false);
            default:
                return std::bit_cast<std::uint32_t>(value) |
                       (extreme_ ? engine_() << 32 : (engine_() % 16) << 37 | 1ULL << 46);
        }
    }

private:
    bool rare() { return extreme_ && engine_() % 6 == 0; }
    std::uint64_t int32_edge() {
        return engine_() % 2 == 0 ? 0x7FFFFFFF - engine_() % 40000 : 0x80000000 + engine_() % 40000;
    }
    std::uint64_t edge_of(DType dtype) {
        constexpr std::array<std::uint32_t, 8> floats{0,          0x80000000, 0x7F800000, 0xFF800000,
                                                      0x7FC00000, 0x00012000, 0x7F7FFFFF, 0x33800000};
        if (dtype == DType::int8) return std::array{0x80, 0x7F, 0}[engine_() % 3];
        if (dtype == DType::float16) return std::array{0x8000, 0x7C00, 0x7E00, 0x0001, 0x7BFF}[engine_() % 5];
        return floats[engine_() % floats.size()] >> (dtype == DType::bfloat16 ? 16 : 0);
    }

    std::mt19937_64 engine_;
    bool extreme_;
};

}  // namespace

Blob reference_output(const Inputs& inputs, const Arithmetic& arithmetic) {
    const Problem& problem = inputs.problem;
    const auto x1 = with_k_last(inputs.x1, problem.m, problem.k, problem.transpose_x1);
    const auto x2 = with_k_last(inputs.x2, problem.n, problem.k, !problem.transpose_x2);
    const auto x1_matrices = broadcast(problem.x1_batch, problem.x2_batch);
    const auto x2_matrices = broadcast(problem.x2_batch, problem.x1_batch);
    Blob out;
    for (std::int64_t batch = 0; batch < std::ssize(x1_matrices); ++batch) {
        for (std::int64_t row = 0; row < problem.m; ++row) {
            for (std::int64_t column = 0; column < problem.n; ++column) {
                const std::int8_t* a = &x1[(x1_matrices[batch] * problem.m + row) * problem.k];
                const std::int8_t* b = &x2[(x2_matrices[batch] * problem.n + column) * problem.k];
                const std::int64_t bias_index = (problem.batched_bias ? batch * problem.n : 0) + column;
                std::int64_t exact = problem.int32_bias() ? element<std::int32_t>(inputs.bias, bias_index) : 0;
                for (std::int64_t i = 0; i < problem.k; ++i) exact += a[i] * b[i];
                const auto sum = static_cast<std::int32_t>(std::clamp<std::int64_t>(exact, INT32_MIN, INT32_MAX));

                std::uint64_t bits = sum;
                if (holds_scale_words(problem.x2_scale_dtype)) {
                    bits = through_scale_word(sum,
                                              element<std::uint64_t>(inputs.x2_scale, problem.per_channel ? column : 0),
                                              problem, arithmetic.on_310p);
                } else if (problem.out_dtype != DType::int32) {
                    bits = through_floats(sum, inputs, arithmetic, row, column, bias_index);
                }
                append(out, bits, size_of(problem.out_dtype));
            }
        }
    }
    return out;
}

Blob blocked(const Blob& plain, const MatrixShape& shape, std::byte padding) {
    Blob nz;
    for (std::int64_t batch = 0; batch < shape.batches; ++batch) {
        for (std::int64_t left = 0; left < shape.row_bytes; left += 32) {
            for (std::int64_t row = 0; row < shape.rows || row % 16 != 0; ++row) {
                for (std::int64_t column = left; column < left + 32; ++column) {
                    const bool inside = row < shape.rows && column < shape.row_bytes;
                    nz.push_back(inside ? plain[(batch * shape.rows + row) * shape.row_bytes + column] : padding);
                }
            }
        }
    }
    return nz;
}

Inputs random_inputs(const Problem& problem, std::uint64_t seed, bool extreme) {
    RandomValues random(seed, extreme);
    const auto tensor = [&](DType dtype, std::int64_t bytes, float typical) {
        Blob blob;
        while (std::ssize(blob) < bytes) append(blob, random.bits(dtype, typical), size_of(dtype));
        return blob;
    };
    const float typical_sum = 5000 * std::sqrt(static_cast<float>(problem.k));
    return {problem,
            tensor(DType::int8, problem.x1_shape().bytes(Format::nd), 0),
            tensor(DType::int8, problem.x2_shape().bytes(Format::nd), 0),
            tensor(problem.x2_scale_dtype, problem.x2_scale_bytes(), 150 / typical_sum),
            tensor(DType::float32, problem.x1_scale_bytes(), 2),
            tensor(problem.bias_dtype.value_or(DType::int32), problem.bias_bytes(),
                   problem.int32_bias() ? typical_sum : 50)};
}

}  // namespace cubesim::test
