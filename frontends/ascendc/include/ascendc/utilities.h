// Constants, traits, arithmetic on scalars and printing.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <utility>

#include "detail.h"

#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#endif
#ifndef unlikely
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif

// A device's build leaves these out too.
#ifndef ASSERT
#define ASSERT(...)
#endif
#define ASCENDC_ASSERT(...)
#define KERNEL_LOG(...)
#define ascendc_assert assert

// Overloads, since templates would be ambiguous with those that libraries define.
#define CUBESIM_MIN_AND_MAX(T)                          \
    constexpr T min(T a, T b) { return b < a ? b : a; } \
    constexpr T max(T a, T b) { return a < b ? b : a; }
CUBESIM_MIN_AND_MAX(int32_t)
CUBESIM_MIN_AND_MAX(uint32_t)
CUBESIM_MIN_AND_MAX(int64_t)
CUBESIM_MIN_AND_MAX(uint64_t)
CUBESIM_MIN_AND_MAX(float)
#undef CUBESIM_MIN_AND_MAX

namespace cubesim::ascendc::detail {

/// A parameter by which a function gives way to the program's own of the same name.
template <class T>
struct Yielding {
    constexpr Yielding(T number) : value(number) {}

    T value;
};

}  // namespace cubesim::ascendc::detail

namespace AscendC {

constexpr uint16_t ONE_BLK_SIZE = 32;
constexpr int32_t DEFAULT_C0_SIZE = 32;
constexpr int32_t BLOCK_CUBE = 16;
constexpr uint16_t ONE_REPEAT_BYTE_SIZE = 256;
constexpr int32_t DEFAULT_BLK_NUM = 8;
constexpr int32_t DEFAULT_BLK_STRIDE = 1;
constexpr uint8_t DEFAULT_REPEAT_STRIDE = 8;
constexpr uint8_t MAX_REPEAT_TIMES = 255;
constexpr uint64_t MASK_PLACEHOLDER = 0;

template <class A, class B>
struct IsSameType : std::is_same<A, B> {};

constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }
constexpr int32_t CeilDivision(cubesim_detail::Yielding<int32_t> a, cubesim_detail::Yielding<int32_t> b) {
    return b.value == 0 ? 0 : (a.value + b.value - 1) / b.value;
}
constexpr uint32_t DivCeil(cubesim_detail::Yielding<uint32_t> a, cubesim_detail::Yielding<uint32_t> b) {
    return (a.value + b.value - 1) / b.value;
}
constexpr uint32_t Ceil(cubesim_detail::Yielding<uint32_t> a, cubesim_detail::Yielding<uint32_t> b) {
    return DivCeil(a, b);
}
constexpr uint32_t AlignUp(cubesim_detail::Yielding<uint32_t> a, cubesim_detail::Yielding<uint32_t> b) {
    return DivCeil(a, b) * b.value;
}

namespace Std {

using std::conditional;
using std::conditional_t;
using std::enable_if;
using std::enable_if_t;
using std::false_type;
using std::integral_constant;
using std::is_base_of;
using std::is_convertible;
using std::is_same;
using std::is_same_v;
using std::true_type;

template <class T>
constexpr T min(T a, T b) {
    return b < a ? b : a;
}
template <class T>
constexpr T max(T a, T b) {
    return a < b ? b : a;
}

}  // namespace Std

template <class... Values>
int printf(const char* format, Values... values) {
    return ::printf(format, cubesim_detail::printable(values)...);
}
template <class... Values>
void PRINTF(const char* format, Values... values) {
    AscendC::printf(format, values...);
}

}  // namespace AscendC
