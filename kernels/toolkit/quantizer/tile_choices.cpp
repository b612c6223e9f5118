#include "kernels/toolkit/quantizer/tile_choices.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace cubesim::quantizer {

TileChoices::TileChoices(const Operator& op, const Overrides& overrides) {
    for (const auto& [name, value] : overrides) {
        const std::vector<std::string_view> fields = op.tiling_fields();
        if (std::ranges::count(fields, name) == 0) {
            throw InputError("{:.60} is not a field that can be set for {}; these are: {}", name, op.name(),
                             fmt::join(fields, ", "));
        }
        wanted_.set(name, parse_integer(value, name));
    }
}

Count TileChoices::choose(std::string_view field, Count usual, Count max, Count step) {
    if (!wanted_.contains(field) || wanted_[field] == usual) return usual;
    const Count value = wanted_[field];
    if (max <= step) throw InputError("{} must be {} for this call's kernel, not {}", field, usual, value);
    if (value < step || value > max || value % step != 0) {
        throw InputError("{} must be {}from {} to {}, not {}", field,
                         step > 1 ? fmt::format("a multiple of {} ", step) : "", step, max, value);
    }
    changed_ = true;
    return value;
}

}  // namespace cubesim::quantizer
