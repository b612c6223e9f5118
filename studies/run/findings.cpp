#include "studies/run/findings.hpp"

#include <cmath>

#include "model/numbers/scale_word.hpp"

namespace cubesim {
namespace {

template <class Value, class Test>
Count count_elements(const Tensor& tensor, Test test) {
    Count count = 0;
    vectorised(best_host_isa(), [&, size = tensor.size(), elements = tensor.bytes.data()] {
        Count total = 0;
        for (Elements i = 0; i < size; ++i) total += test(load<Value>(elements, i)) ? 1 : 0;
        count = total;
    });
    return count;
}

template <class Integer>
Count count_at_ends(const Tensor& out) {
    return count_elements<Integer>(out, [](Integer value) {
        return value == std::numeric_limits<Integer>::min() || value == std::numeric_limits<Integer>::max();
    });
}

Count count_from(const Tensor& out, std::uint16_t least_magnitude) {
    return count_elements<std::uint16_t>(out, [=](std::uint16_t half) { return (half & 0x7FFF) >= least_magnitude; });
}

std::string origin_of_nan(const Tensor& out, const MatmulOperands& operands) {
    Elements first = 0;
    while (!std::isnan(out.as_float(first))) ++first;
    const Elements row = first / out.shape.back() % out.shape.end()[-2];
    const Elements column = first % out.shape.back();
    for (const auto& [name, tensor, place] : {std::tuple{"x1Scale", &operands.x1_scale, row},
                                              {"x2Scale", &operands.x2_scale, column},
                                              {"bias", &operands.bias, column}}) {
        if (!*tensor || !is_float(tensor->dtype)) continue;
        const Elements index = place % tensor->size();
        if (!std::isfinite(tensor->as_float(index)))
            return fmt::format("the first, in row {} and column {}, comes from {}[{}] = {}", row, column, name, index,
                               tensor->as_float(index));
    }
    return fmt::format("the first is in row {} and column {}", row, column);
}

}  // namespace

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

Json output_findings(const Tensor& out, const MatmulOperands& operands) {
    Json findings{{"elements", out.size()}, {"saturated", 0}, {"nan", 0}};
    if (!is_float(out.dtype)) {
        findings["saturated"] =
            out.dtype == DType::int8 ? count_at_ends<std::int8_t>(out) : count_at_ends<std::int32_t>(out);
        return findings;
    }
    const std::uint16_t infinity = out.dtype == DType::float16 ? Float16::infinity : BFloat16::infinity;
    const Count unusual = count_from(out, infinity - 1);
    const Count nan = unusual > 0 ? count_from(out, infinity + 1) : 0;
    findings["saturated"] = unusual - nan;
    findings["nan"] = nan;
    if (nan > 0) findings["nan_origin"] = origin_of_nan(out, operands);
    return findings;
}

}  // namespace cubesim
