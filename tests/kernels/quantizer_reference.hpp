// The quantizers written the obvious way, on plain floats. They share no arithmetic or indexing with the simulator.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string_view>
#include <vector>

namespace cubesim::test {

/// To the nearest float16, ties to even, and no further out than the largest finite one.
inline float nearest_half(double value) {
    const double limited = std::clamp(value, -65504.0, 65504.0);
    const double step = std::ldexp(1.0, std::max(limited == 0 ? 0 : std::ilogb(limited), -14) - 10);
    return static_cast<float>(std::nearbyint(limited / step) * step);
}

inline std::int8_t limited_to_int8(float whole) {
    if (std::isnan(whole)) return 0;
    return static_cast<std::int8_t>(std::clamp(whole, -128.0F, 127.0F));
}

struct QuantizedRow {
    std::vector<std::int8_t> values;
    float scale = 0;
};

/// How the kernels of A2 differ in their arithmetic.
struct RowRules {
    bool reciprocal_scale = false;
    bool blind_spot = false;
    bool in_chunks = false;
    int multiplier_ulps = 0;  ///< the error of the divide
};

inline float reference_peak(const std::vector<float>& row, const RowRules& rules) {
    const std::size_t chunk = rules.in_chunks ? 10240 : row.size();
    float peak = 0;
    for (std::size_t first = 0; first < row.size(); first += chunk) {
        float largest = 0;
        bool has_nan = false;
        for (std::size_t column = first; column < std::min(first + chunk, row.size()); ++column) {
            if (rules.blind_spot && column / 64 == row.size() / 64 - 1) continue;
            has_nan = has_nan || std::isnan(row[column]);
            largest = std::fmax(largest, std::fabs(row[column]));
        }
        if (has_nan) largest = NAN;
        if (!(peak > largest)) peak = largest;
    }
    return peak;
}

inline QuantizedRow reference_row_on_a2(const std::vector<float>& row, const RowRules& rules) {
    const float peak = reference_peak(row, rules);
    float multiplier = 127.0F / peak;
    for (int step = 0; step < std::abs(rules.multiplier_ulps); ++step)
        multiplier = std::nextafter(multiplier, rules.multiplier_ulps > 0 ? INFINITY : 0.0F);
    QuantizedRow result{{}, rules.reciprocal_scale ? 1.0F / multiplier : peak * 0x1.020408p-7F};
    for (const float value : row) result.values.push_back(limited_to_int8(std::nearbyint(value * multiplier)));
    return result;
}

inline QuantizedRow reference_row_on_310p(const std::vector<float>& row) {
    const float peak = reference_peak(row, {});
    const double multiplier = peak == 0 ? 0 : nearest_half(127.0F / peak);
    QuantizedRow result{{}, peak * 0x1.020408p-7F};
    for (const float value : row)
        result.values.push_back(limited_to_int8(std::round(nearest_half(value * multiplier))));
    return result;
}

struct StaticRules {
    bool divides = false;
    bool twice = false;
    std::string_view rounding = "round";
};

inline std::int8_t reference_static(float x, float scale, float offset, const StaticRules& rules) {
    float value = rules.divides ? x / scale : x * scale;
    if (rules.twice) value *= scale;
    value += offset;
    if (rules.rounding == "floor") return limited_to_int8(std::floor(value));
    if (rules.rounding == "ceil") return limited_to_int8(std::ceil(value));
    return limited_to_int8(rules.rounding == "trunc" ? std::trunc(value) : std::nearbyint(value));
}

}  // namespace cubesim::test
