#include "base/numbers/dtype.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cubesim {

std::optional<DType> find_dtype(std::string_view name) {
    const std::string lower = lower_case(name);
    for (const DTypeRow& row : dtype_rows) {
        if (lower == row.name || lower == row.short_name) return row.dtype;
    }
    return std::nullopt;
}

DType parse_dtype(std::string_view name) {
    if (const std::optional<DType> dtype = find_dtype(name)) return *dtype;
    std::array<std::string_view, dtype_rows.size()> names;
    std::ranges::transform(dtype_rows, names.begin(), &DTypeRow::name);
    throw InputError("unknown dtype '{:.60}': use one of {}", name, fmt::join(names, ", "));
}

}  // namespace cubesim
