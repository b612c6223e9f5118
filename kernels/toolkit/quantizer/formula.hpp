// For explaining a device's dump of a quantizer. No result is computed with these.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/tensor.hpp"

namespace cubesim::quantizer {

/// A whole number, limited to the range of int8 or int4. NaN gives 0.
inline std::uint64_t integer_bits(float whole, DType dtype) {
    const int values = 1 << row_of(dtype).bits;
    const float limited = std::isnan(whole) ? 0 : std::clamp(whole, -0.5F * values, 0.5F * values - 1);
    return static_cast<int>(limited) & (values - 1);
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
