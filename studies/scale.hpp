// Scale words for people.
#pragma once

#include "model/numbers/scale_word.hpp"
#include "studies/document.hpp"

namespace cubesim {

/// host, truncate or nearest; also the vendor's v1, v2 and v3. Throws InputError.
Packer parse_packer(std::string_view name);

/// Hexadecimal with 0x, or a decimal integer of either sign. Throws InputError.
std::uint64_t parse_scale_word(std::string_view text);

/// Every field of each word. With the scale of the layer's input, also the weight's scale that the word implies.
Json scale_document(std::span<const std::uint64_t> words, std::optional<double> input_scale = std::nullopt);

}  // namespace cubesim
