// How the API's functions reach the runtime.
#pragma once

#include <type_traits>

#include "calls.h"

/// Inlined even without optimization, so that a call's return address lies in the user's code.
#define CUBESIM_API inline __attribute__((always_inline))

namespace AscendC {

/// Two share a byte in a tensor, the first in its low half.
struct int4b_t {
    int4b_t() = default;
    constexpr int4b_t(int value) : storage(static_cast<uint8_t>(value & 15)) {}
    constexpr operator int() const { return (storage ^ 8) - 8; }

    uint8_t storage;
};

template <class T>
struct SizeOfBits {
    static constexpr uint32_t value = std::is_same_v<std::remove_cv_t<T>, int4b_t> ? 4 : 8 * sizeof(T);
};

}  // namespace AscendC

// Outside AscendC, so that `using namespace AscendC` brings in no names of ours.
namespace cubesim::ascendc::detail {

template <class Call>
CUBESIM_API uint64_t issue(const Call& call) {
    return perform(g_coreType, call);
}

CUBESIM_API void not_modelled(const char* what) { issue(calls::Refuse{what}); }

template <class T>
constexpr calls::Type find_type() {
    using calls::Type;
    if (std::is_same_v<T, AscendC::int4b_t>) return Type::int4;
    if (std::is_same_v<T, half>) return Type::float16;
    if (std::is_same_v<T, bfloat16_t>) return Type::bfloat16;
    if (std::is_same_v<T, float>) return Type::float32;
    constexpr bool is_signed = std::is_integral_v<T> && std::is_signed_v<T>;
    if (sizeof(T) == 1) return is_signed ? Type::int8 : Type::uint8;
    if (sizeof(T) == 2) return is_signed ? Type::int16 : Type::uint16;
    if (sizeof(T) == 4) return is_signed ? Type::int32 : Type::uint32;
    static_assert(sizeof(T) <= 8 && (sizeof(T) & (sizeof(T) - 1)) == 0, "an element has 1, 2, 4 or 8 bytes");
    return is_signed ? Type::int64 : Type::uint64;
}
template <class T>
constexpr calls::Type type_of = find_type<std::remove_cv_t<T>>();

template <class T>
constexpr uint64_t bytes_for(uint64_t elements) {
    return AscendC::SizeOfBits<T>::value == 4 ? elements / 2 : elements * sizeof(T);
}
template <class T>
constexpr uint64_t elements_in(uint64_t bytes) {
    return bytes * 8 / AscendC::SizeOfBits<T>::value;
}

template <class T>
uint64_t bits_of(const T& value) {
    uint64_t bits = 0;
    __builtin_memcpy(&bits, &value, sizeof(T));
    return bits;
}
template <class T>
T from_bits(uint64_t bits) {
    T value;
    __builtin_memcpy(static_cast<void*>(&value), &bits, sizeof(T));
    return value;
}

}  // namespace cubesim::ascendc::detail

// Short names for the API's own headers. No kernel is likely to have namespaces of these names.
namespace AscendC {
namespace cubesim_calls = ::cubesim::ascendc::calls;
namespace cubesim_detail = ::cubesim::ascendc::detail;
}  // namespace AscendC
