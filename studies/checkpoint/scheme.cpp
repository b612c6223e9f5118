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

}  // namespace

Scheme scheme_named(std::string_view name) {
    for (const auto& [known, kind] : scheme_names) {
        if (known == name) return {kind, std::string(name)};
    }
    return {Scheme::Kind::not_modelled, fmt::format("{:.60}", name)};
}

Scheme parse_int8_scheme(std::string_view name) {
    for (const auto& [known, kind] : scheme_names) {
        if (kind != Scheme::Kind::floating && lower_case(known) == lower_case(name)) return scheme_named(known);
    }
    throw InputError("the scheme '{:.60}' is not modelled: use W8A8, W8A8_DYNAMIC or W8A8_MIX", name);
}

}  // namespace cubesim
