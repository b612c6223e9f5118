// The host's vector instruction sets. One build serves all of them, and the choice is made at run time.
// Hosts other than x86-64 have only the portable one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace cubesim {

/// Each includes those before it.
enum class HostIsa : std::uint8_t { portable, avx2, avx512_vnni };

std::string_view name_of(HostIsa isa);

/// The widest that this processor has, or a narrower one that CUBESIM_HOST_ISA names.
HostIsa best_host_isa();

#ifdef __x86_64__
#define CUBESIM_AVX2 gnu::target("avx2,f16c")
#define CUBESIM_AVX512 gnu::target("avx2,f16c,avx512f,avx512bw,avx512vl,avx512dq,avx512vnni")

namespace detail {

template <class Work>
[[CUBESIM_AVX2, gnu::flatten]] void with_avx2(const Work& work) {
    work();
}

template <class Work>
[[CUBESIM_AVX512, gnu::flatten]] void with_avx512(const Work& work) {
    work();
}

}  // namespace detail
#endif

/// Runs `work` as compiled for `isa`, so that plain loops are written once and vectorised for each.
template <class Work>
void vectorised([[maybe_unused]] HostIsa isa, const Work& work) {
#ifdef __x86_64__
    if (isa == HostIsa::avx512_vnni) return detail::with_avx512(work);
    if (isa == HostIsa::avx2) return detail::with_avx2(work);
#endif
    work();
}

/// Element `index` of an array at any alignment.
template <class Value>
Value load(const std::byte* array, std::int64_t index = 0) {
    Value value;
    std::memcpy(&value, array + index * sizeof(Value), sizeof(Value));
    return value;
}

template <class Value>
void store(std::byte* array, std::int64_t index, Value value) {
    std::memcpy(array + index * sizeof(Value), &value, sizeof(Value));
}

}  // namespace cubesim
