// For explaining a device's dump of a quantizer. No result is computed with these.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/tensor.hpp"

namespace cubesim::quantizer {

/// A whole number, limited to the range of int8. NaN gives 0.
inline std::uint64_t int8_bits(float whole) {
    const float limited = std::isnan(whole) ? 0 : std::clamp<float>(whole, -128, 127);
    return static_cast<std::uint8_t>(static_cast<int>(limited));
}

/// What else the vector divide may give for an exactly rounded quotient. Zero, infinity and NaN are taken as exact.
inline std::array<float, 2> neighbours_of(float quotient) {
    if (!std::isnormal(quotient)) return {quotient, quotient};
    constexpr float far = std::numeric_limits<float>::infinity();
    return {std::nextafter(quotient, -far), std::nextafter(quotient, far)};
}

inline Tensor copy_of(const Tensor& tensor) {
    Tensor copy = Tensor::allocate(tensor.shape, tensor.dtype);
    std::ranges::copy(tensor.bytes, copy.bytes.begin());
    return copy;
}

}  // namespace cubesim::quantizer
