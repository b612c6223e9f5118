#include "base/shape.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cubesim {

Elements element_count(const Shape& shape) {
    return std::accumulate(shape.begin(), shape.end(), Elements{1}, std::multiplies<>());
}

double approximate_count(const Shape& shape) {
    double count = 1;
    for (const Elements size : shape) count *= size < 0 ? HUGE_VAL : static_cast<double>(std::max<Elements>(size, 1));
    return count;
}

std::string shape_text(const Shape& shape) { return fmt::format("({:.200})", fmt::to_string(fmt::join(shape, ", "))); }

Elements parse_size(std::string_view text, std::string_view what) {
    constexpr Elements largest = Elements{1} << 40;
    const Elements size = parse_integer(text, what);
    if (size < 0) throw InputError("{} must be positive, not {}", what, size);
    if (size > largest) throw InputError("{} is {}, which is far past cubesim's limits", what, size);
    return size;
}

Shape parse_shape(std::string_view text, std::string_view what) {
    Shape shape;
    for (const std::string_view size : split(text, text.find('x') == std::string_view::npos ? ',' : 'x'))
        shape.push_back(parse_size(size, what));
    return shape;
}

Shape matrix_shape(Shape batch, Elements rows, Elements columns, bool transposed) {
    batch.push_back(transposed ? columns : rows);
    batch.push_back(transposed ? rows : columns);
    return batch;
}

Format parse_format(std::string_view name) {
    const std::string lower = lower_case(trimmed(name));
    if (lower == "nz" || lower == "fractal_nz") return Format::nz;
    if (lower == "nd") return Format::nd;
    throw InputError("unknown format '{:.60}': use nz or nd", name);
}

}  // namespace cubesim
