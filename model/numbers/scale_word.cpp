#include "model/numbers/scale_word.hpp"

#include <cmath>

#include "base/error.hpp"
#include "base/numbers/float_environment.hpp"
#include "base/quantities.hpp"

namespace cubesim {
namespace {

std::uint32_t scale_field(Packer packer, float scale) {
    const auto bits = std::bit_cast<std::uint32_t>(scale);
    if (packer == Packer::host) return bits;
    const std::uint32_t exponent = bits & binary32::infinity;
    if (packer == Packer::truncate || exponent == binary32::infinity) return bits & ScaleWord::multiplier_mask;
    if (exponent == 0) return bits & binary32::sign_bit;
    constexpr int dropped = std::countr_zero(ScaleWord::multiplier_mask);
    return shift_right_to_even(bits, dropped) << dropped;
}

std::uint64_t offset_field(Packer packer, float offset) {
    if (std::isnan(offset)) return 0;
    const float clamped = std::clamp<float>(offset, ScaleWord::offset_min, ScaleWord::offset_max);
    const long level = packer == Packer::host ? std::lround(clamped) : std::lrint(clamped);
    return (static_cast<std::uint64_t>(level) & ((1U << ScaleWord::offset_width) - 1)) << ScaleWord::offset_position;
}

std::uint64_t word_of(Packer packer, float scale, float offset) {
    return scale_field(packer, scale) | offset_field(packer, offset) | 1ULL << ScaleWord::signed_position;
}

std::vector<std::uint64_t> pack_on_host(std::span<const float> scales, std::span<const float> offsets) {
    const std::size_t length = std::max(scales.size(), offsets.size());
    std::vector<std::uint64_t> words(length == 1 ? 1 : round_up(length, fractal_rows));
    for (std::size_t i = 0; i < scales.size(); ++i) words[i] = word_of(Packer::host, scales[i], 0.0F);
    for (std::size_t i = 0; i < offsets.size(); ++i) words[i] |= offset_field(Packer::host, offsets[i]);
    return words;
}

}  // namespace

ScaleWord pack_scale(Packer packer, float scale, float offset) {
    return {pack_scales(packer, {&scale, 1}, {&offset, 1}).front()};
}

std::vector<std::uint64_t> pack_scales(Packer packer, std::span<const float> scales, std::span<const float> offsets) {
    const DefaultFloatEnvironment environment;
    if (scales.empty()) throw InputError("there are no scales to pack");
    if (packer == Packer::host) return pack_on_host(scales, offsets);
    if (scales.size() > 1 && offsets.size() > 1 && scales.size() != offsets.size()) {
        throw InputError("{} scales cannot be packed with {} offsets: give equally many, or one of either",
                         scales.size(), offsets.size());
    }
    std::vector<std::uint64_t> words(std::max(scales.size(), offsets.size()));
    for (std::size_t i = 0; i < words.size(); ++i) {
        words[i] = word_of(packer, scales[i % scales.size()], offsets.empty() ? 0.0F : offsets[i % offsets.size()]);
    }
    return words;
}

}  // namespace cubesim
