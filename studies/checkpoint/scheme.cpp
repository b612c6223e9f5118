#include "studies/checkpoint/scheme.hpp"

#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cubesim {
namespace {

constexpr std::array<std::pair<std::string_view, Scheme::Kind>, 6> scheme_names{{
    {"FLOAT", Scheme::Kind::floating},
    {"W8A8", Scheme::Kind::w8a8},
    {"W8A8_DYNAMIC", Scheme::Kind::w8a8_dynamic},
    {"W8A8_MIX", Scheme::Kind::w8a8_mix},
    {"W4A8_DYNAMIC", Scheme::Kind::w4a8_dynamic},
    {"W4A4_DYNAMIC", Scheme::Kind::w4a4_dynamic},
}};

/// Most names begin with the width of their weights, as W4A8_DYNAMIC does. Those that do not, such as FP8, have 8
/// bits.
std::int64_t weight_bits_in(const std::string& name) {
    const bool has_width = name.size() > 2 && name[0] == 'w' && name[2] == 'a' && name[1] > '0' && name[1] <= '8';
    return has_width ? name[1] - '0' : 8;
}

}  // namespace

Scheme scheme_named(std::string_view name) {
    const std::string lower = lower_case(name);
    for (const auto& [known, kind] : scheme_names) {
        if (lower_case(known) != lower) continue;
        return {.kind = kind,
                .name = std::string(known),
                .weight_bits = kind == Scheme::Kind::floating ? 16 : weight_bits_in(lower),
                .packs_rows = kind == Scheme::Kind::w4a8_dynamic};
    }
    return {Scheme::Kind::not_modelled, fmt::format("{:.60}", name), weight_bits_in(lower)};
}

Scheme older_w4a8(std::string_view layout) {
    return {Scheme::Kind::not_modelled, fmt::format("W4A8_DYNAMIC {}", layout), 4,
            "only releases up to 0.26 load this older layout, and it is not modelled. Quantize the model again, with "
            "a scale for each channel"};
}

std::vector<Scheme> parse_schemes(std::string_view names) {
    std::vector<Scheme> schemes;
    for (const std::string_view name : split(names, ',')) {
        const Scheme completed = scheme_named(fmt::format("{}_DYNAMIC", name));
        schemes.push_back(completed.is_int4() ? completed : scheme_named(name));
        if (!schemes.back().is_quantized())
            throw InputError(
                "the scheme '{:.60}' is not modelled: use W8A8, W8A8_DYNAMIC, W8A8_MIX, W4A8_DYNAMIC or W4A4_DYNAMIC",
                name);
    }
    return schemes;
}

}  // namespace cubesim
