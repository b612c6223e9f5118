#include "kernels/toolkit/scale_warnings.hpp"

#include <fmt/format.h>

#include <cmath>

#include "model/numbers/scale_word.hpp"

namespace cubesim {

std::vector<std::string> scale_word_warnings(const Tensor& words, DType out) {
    Count by_value = 0;
    Count not_finite = 0;
    Count offsets = 0;
    Count unsigned_words = 0;
    for (Elements i = 0; i < words.size(); ++i) {
        const ScaleWord word{words.bits(i)};
        by_value += word.looks_converted_by_value() ? 1 : 0;
        not_finite += std::isfinite(word.multiplier()) ? 0 : 1;
        offsets += word.offset() != 0 ? 1 : 0;
        unsigned_words += word.signed_output() ? 0 : 1;
    }
    std::vector<std::string> warnings;
    if (by_value > 0) {
        warnings.push_back(
            fmt::format("{} scale words are small integers, so they scale by about 0: was a float converted to int64 "
                        "by value, not by its bits?",
                        by_value));
    }
    if (not_finite > 0)
        warnings.push_back(fmt::format(
            "{} scales are NaN or infinite, which a scale word turns into 0 or the largest output", not_finite));
    if (offsets > 0 && out != DType::int8)
        warnings.emplace_back("the scale words carry an offset, which the device ignores unless the output is int8");
    if (unsigned_words > 0 && out == DType::int8)
        warnings.push_back(fmt::format(
            "{} scale words have bit 46 clear, which gives unsigned bytes in the int8 output", unsigned_words));
    return warnings;
}

}  // namespace cubesim
