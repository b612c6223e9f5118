// The fused gate and up projection written the obvious way, sharing no code with the simulator.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <random>
#include <vector>

#include "tests/support/reference.hpp"

namespace cubesim::test {

/// To the nearest float16, without its limits, in double arithmetic where every step is exact.
inline double rounded_to_float16(float value) {
    if (value == 0 || !std::isfinite(value)) return value;
    const int last_place = std::max(std::ilogb(value), -14) - 10;
    return std::ldexp(std::nearbyint(std::ldexp(double{value}, -last_place)), last_place);
}

struct QuantizedRows {
    std::vector<std::int8_t> values;
    std::vector<float> scales;

    /// `row` has the gates, and then the ups.
    void add_swiglu_of(const std::vector<float>& row, float limit) {
        const std::size_t width = row.size() / 2;
        std::vector<float> activations;
        float peak = 0;
        for (std::size_t column = 0; column < width; ++column) {
            const float gate = limit > 0 ? std::min(row[column], limit) : row[column];
            const float up = limit > 0 ? std::clamp(row[width + column], -limit, limit) : row[width + column];
            activations.push_back(up * (gate / (static_cast<float>(std::exp(-double{gate})) + 1)));
            peak = std::max(peak, std::fabs(activations.back()));
        }
        scales.push_back(peak / 127);
        for (const float activation : activations) {
            const double level = std::nearbyint(rounded_to_float16(activation * (1 / scales.back())));
            values.push_back(static_cast<std::int8_t>(std::isnan(level) ? 0 : std::clamp(level, -128.0, 127.0)));
        }
    }
};

/// Seeded inputs as plain row-major tensors. The second row of x is zero.
struct SwigluInputs {
    SwigluInputs(Elements m, Elements k, Elements n, std::vector<std::int64_t> sizes, std::uint64_t seed)
        : m(m), k(k), n(n), sizes(std::move(sizes)) {
        std::mt19937_64 random(seed);
        const auto between = [&](float low, float high) {
            return low + (high - low) * static_cast<float>(random() % 9973) / 9973;
        };
        for (Elements i = 0; i < m * k; ++i) x.push_back(static_cast<std::int8_t>(i / k == 1 ? 0 : random()));
        for (Elements i = 0; i < experts() * k * n; ++i) weight.push_back(static_cast<std::int8_t>(random()));
        for (Elements i = 0; i < experts() * n; ++i)
            weight_scale.push_back(between(-1e-3F, 1e-3F) / std::sqrt(static_cast<float>(k)));
        for (Elements i = 0; i < m; ++i) x_scale.push_back(between(0.1F, 2));
    }

    Count experts() const { return std::ssize(sizes); }

    std::vector<std::int64_t> totals() const {
        std::vector<std::int64_t> list(sizes.size());
        std::partial_sum(sizes.begin(), sizes.end(), list.begin());
        return list;
    }

    /// Of the rows that are in a group.
    QuantizedRows output(float limit) const {
        QuantizedRows out;
        Elements row = 0;
        for (Count expert = 0; expert < experts(); ++expert) {
            for (Count left = sizes[expert]; left > 0; --left, ++row) {
                std::vector<float> values(n);
                for (Elements column = 0; column < n; ++column) {
                    std::int32_t sum = 0;
                    for (Elements depth = 0; depth < k; ++depth)
                        sum += x[row * k + depth] * weight[(expert * k + depth) * n + column];
                    values[column] = static_cast<float>(sum) * x_scale[row] * weight_scale[expert * n + column];
                }
                out.add_swiglu_of(values, limit);
            }
        }
        return out;
    }

    Elements m, k, n;
    std::vector<std::int64_t> sizes;
    std::vector<std::int8_t> x, weight;
    std::vector<float> weight_scale, x_scale;
};

}  // namespace cubesim::test
