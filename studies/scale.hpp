// Scale words for people.
#pragma once

#include "model/numbers/scale_word.hpp"
#include "studies/document.hpp"

namespace cubesim {

/// host, truncate or nearest; also the vendor's v1, v2 and v3. Throws InputError.
Packer parse_packer(std::string_view name);

/// Hexadecimal with 0x, or a decimal integer of either sign. Throws InputError.
std::uint64_t parse_scale_word(std::string_view text);

struct ScaleWords {
    std::vector<std::uint64_t> words;
    std::optional<double> input_scale;  ///< with it, each word implies a weight's scale
    std::vector<std::string> warnings;
};

/// Numbers separated by commas. Throws InputError for one that float32 cannot hold, and for a comma that can only be
/// a decimal one, as in 0,01. `what` is "scale" or "offset"; a scale's comma that may be decimal gets a warning.
std::vector<float> parse_float_list(std::string_view text, std::string_view what, std::vector<std::string>& warnings);

/// The words that the device would make, and warnings where they do not hold what was given.
ScaleWords pack_and_check(Packer packer, std::span<const float> scales, std::span<const float> offsets);

/// Every field of each word.
Json scale_document(const ScaleWords& scales);

}  // namespace cubesim
