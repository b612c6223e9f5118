#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/quantities.hpp"

namespace cubesim {

using Shape = std::vector<Elements>;

Elements element_count(const Shape& shape);

/// For limits on shapes that are not trusted yet: it cannot overflow. A size of 0 counts as 1, so that it hides no
/// other, and a negative one as infinite.
double approximate_count(const Shape& shape);

/// "(2, 3)"
std::string shape_text(const Shape& shape);

/// Sizes from 0 to 2^40, separated by commas or by x. Throws InputError.
Shape parse_shape(std::string_view text, std::string_view what);
Elements parse_size(std::string_view text, std::string_view what);

/// The parts of a shape that ends in a matrix.
inline Shape batch_of(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }
inline Elements rows_of(const Shape& shape) { return shape[shape.size() - 2]; }
inline Elements columns_of(const Shape& shape) { return shape.back(); }

/// `batch`, then the two sides of a matrix, swapped if `transposed`.
Shape matrix_shape(Shape batch, Elements rows, Elements columns, bool transposed = false);

/// How a tensor lies in memory: in plain rows, or in the blocks that the cube reads.
enum class Format : std::uint8_t { nd, nz };

constexpr std::string_view name_of(Format format) { return format == Format::nz ? "nz" : "nd"; }

/// Also takes the profiler's names, in any letter case. Throws InputError.
Format parse_format(std::string_view name);

}  // namespace cubesim
