#include "studies/checkpoint/scheme.hpp"

#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cubesim {
namespace {

constexpr std::array<std::pair<std::string_view, Scheme::Kind>, 4> scheme_names{{
    {"FLOAT", Scheme::Kind::floating},
    {"W8A8", Scheme::Kind::w8a8},
    {"W8A8_DYNAMIC", Scheme::Kind::w8a8_dynamic},
    {"W8A8_MIX", Scheme::Kind::w8a8_mix},
}};

/// Other names begin with the width of their weights, as W4A8_DYNAMIC does. Those that do not, such as FP8, have 8
/// bits.
std::int64_t weight_bits_in(const std::string& name) {
    const bool has_width = name.size() > 2 && name[0] == 'w' && name[2] == 'a' && name[1] > '0' && name[1] <= '8';
    return has_width ? name[1] - '0' : 8;
}

}  // namespace

Scheme scheme_named(std::string_view name) {
    const std::string lower = lower_case(name);
    for (const auto& [known, kind] : scheme_names) {
        if (lower_case(known) == lower) return {kind, std::string(known), kind == Scheme::Kind::floating ? 16 : 8};
    }
    return {Scheme::Kind::not_modelled, fmt::format("{:.60}", name), weight_bits_in(lower)};
}

Scheme parse_int8_scheme(std::string_view name) {
    if (Scheme scheme = scheme_named(name); scheme.is_int8()) return scheme;
    throw InputError("the scheme '{:.60}' is not modelled: use W8A8, W8A8_DYNAMIC or W8A8_MIX", name);
}

}  // namespace cubesim
