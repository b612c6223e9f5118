#include "base/numbers/dtype.hpp"

#include <fmt/format.h>

#include <vector>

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
    if (const std::optional<DType> dtype = find_dtype(name); dtype && !row_of(*dtype).only_in_kernels) return *dtype;
    std::vector<std::string_view> names;
    for (const DTypeRow& row : dtype_rows) {
        if (!row.only_in_kernels) names.push_back(row.name);
    }
    throw InputError("unknown dtype '{:.60}': use one of {}", name, fmt::join(names, ", "));
}

}  // namespace cubesim
