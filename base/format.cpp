#include "base/format.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace cubesim {

Format parse_format(std::string_view name) {
    const std::string lower = lower_case(trimmed(name));
    if (lower == "nz" || lower == "fractal_nz") return Format::nz;
    if (lower == "nd") return Format::nd;
    throw InputError("unknown format '{:.60}': use nz or nd", name);
}

}  // namespace cubesim
