#include "model/host/lane_casts.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/numbers/elements.hpp"

namespace cubesim {
namespace {

double plainly_rounded(double value, Rounding rounding) {
    switch (rounding) {
        case Rounding::even: return std::nearbyint(value);
        case Rounding::away: return std::round(value);
        case Rounding::floor: return std::floor(value);
        case Rounding::ceil: return std::ceil(value);
        default: return std::trunc(value);
    }
}

TEST(LaneCasts, FloatsOfEveryExponentRoundAndSaturateOnEveryHostPath) {
    // Every bfloat16, which includes ties and the ends of the integers' ranges, and its neighbours among the floats.
    std::vector<float> values;
    for (std::uint32_t upper = 0; upper < 0x10000; ++upper) {
        for (const std::uint32_t step : {0U, 1U, ~0U}) values.push_back(std::bit_cast<float>((upper << 16) + step));
    }
    const auto* source = reinterpret_cast<const std::byte*>(values.data());
    std::vector<std::byte> results(values.size() * float_bytes);
    for (const HostIsa isa : {HostIsa::portable, std::min(HostIsa::avx2, best_host_isa()), best_host_isa()}) {
        for (const DType to : {DType::int8, DType::int16, DType::int32}) {
            const double limit = std::ldexp(1.0, 8 * static_cast<int>(size_of(to)) - 1);
            for (const Rounding mode :
                 {Rounding::even, Rounding::away, Rounding::floor, Rounding::ceil, Rounding::trunc}) {
                narrow_lanes(isa, results.data(), to, source, std::ssize(values), mode, OverflowMode::inf_nan);
                for (Elements i = 0; i < std::ssize(values); ++i) {
                    const double whole = std::isnan(values[i]) ? 0 : plainly_rounded(values[i], mode);
                    if (value_of(to, load_bits(to, results.data(), i)) == std::clamp(whole, -limit, limit - 1))
                        continue;
                    FAIL() << values[i] << " to " << name_of(to) << " in mode " << static_cast<int>(mode);
                }
            }
        }
    }
}

}  // namespace
}  // namespace cubesim
