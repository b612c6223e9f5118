// Runs of lanes to and from binary32, with the host's own instructions where it has them.
#pragma once

#include "base/host/host_isa.hpp"
#include "base/numbers/floats.hpp"
#include "model/isa/vector_opcodes.hpp"

namespace cubesim {

/// Float16::round of `count` floats. `dst` may be `src`.
void round_to_float16(HostIsa isa, std::byte* dst, const std::byte* src, Elements count, OverflowMode mode);

/// Exact, except that an int32 is rounded to even. `from` has at most 32 bits, and only then may `dst` be `src`.
void widen_lanes(HostIsa isa, std::byte* dst, const std::byte* src, DType from, Elements count);

/// To a type of at most 32 bits. `mode` applies to floats. `dst` may be `src`.
void narrow_lanes(HostIsa isa, std::byte* dst, DType to, const std::byte* src, Elements count, Rounding rounding,
                  OverflowMode mode);

/// Floats to whole numbers that stay floats. `dst` may be `src`.
void round_to_whole_floats(HostIsa isa, std::byte* dst, const std::byte* src, Elements count, Rounding rounding);

/// The casts that cannot go through binary32: to and from int64, and from int32 to int16 and float32.
void cast_wide_lanes(std::byte* dst, DType to, const std::byte* src, DType from, Elements count, Rounding rounding);

}  // namespace cubesim
