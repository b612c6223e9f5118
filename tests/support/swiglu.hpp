// The fused gate and up projection written the obvious way, sharing no code with the simulator.
#pragma once

#include <algorithm>
#include <bit>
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

    virtual ~SwigluInputs() = default;

    virtual float value(Elements row, Count expert, Elements column) const {
        std::int32_t sum = 0;
        for (Elements depth = 0; depth < k; ++depth)
            sum += x[row * k + depth] * weight[(expert * k + depth) * n + column];
        return static_cast<float>(sum) * x_scale[row] * weight_scale[expert * n + column];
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
                for (Elements column = 0; column < n; ++column) values[column] = value(row, expert, column);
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

/// The same with the weight cut to int4, scales that are words, and its assist bias.
struct Int4SwigluInputs : SwigluInputs {
    explicit Int4SwigluInputs(const SwigluInputs& int8) : SwigluInputs(int8) {
        for (std::int8_t& value : weight) value = static_cast<std::int8_t>((value + 128) / 16 - 8);
        for (std::size_t i = 0; i < weight.size(); i += 2)
            packed_weight.push_back(static_cast<std::uint8_t>((weight[i] & 15) + 16 * (weight[i + 1] & 15)));
        for (Elements channel = 0; channel < experts() * n; ++channel) {
            int sum = 0;
            for (Elements depth = 0; depth < k; ++depth) sum += weight[(channel / n * k + depth) * n + channel % n];
            weight_scale[channel] *= 16;
            words.push_back(std::bit_cast<std::uint32_t>(weight_scale[channel]));
            assist.push_back(8 * static_cast<float>(sum) * weight_scale[channel]);
        }
    }

    float value(Elements row, Count expert, Elements column) const override {
        int high = 0;
        int low = 0;
        for (Elements depth = 0; depth < k; ++depth) {
            const int shifted = x[row * k + depth] + 128;
            high += (shifted / 16 - 8) * weight[(expert * k + depth) * n + column];
            low += (shifted % 16 - 8) * weight[(expert * k + depth) * n + column];
        }
        const auto scale = std::bit_cast<float>(static_cast<std::uint32_t>(words[expert * n + column]) >> 13 << 13);
        const auto scaled = [&](int sum) {
            return static_cast<float>(rounded_to_float16(static_cast<float>(sum) * scale));
        };
        return (scaled(high) * 16 + scaled(low) + assist[expert * n + column]) * x_scale[row];
    }

    std::vector<std::uint8_t> packed_weight;
    std::vector<std::uint64_t> words;
    std::vector<float> assist;
};

}  // namespace cubesim::test
