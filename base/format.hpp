#pragma once

#include <cstdint>
#include <string_view>

namespace cubesim {

/// How a tensor lies in memory: in plain rows, or in the blocks that the cube reads.
enum class Format : std::uint8_t { nd, nz };

constexpr std::string_view name_of(Format format) { return format == Format::nz ? "nz" : "nd"; }

/// Also takes the profiler's names, in any letter case. Throws InputError.
Format parse_format(std::string_view name);

}  // namespace cubesim
