#include "studies/run/findings.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "kernels/toolkit/int4.hpp"

namespace cubesim {
namespace {

template <class Value, class Test>
Count count_elements(const Tensor& tensor, Test test) {
    Count count = 0;
    vectorised(best_host_isa(), [&, size = tensor.size(), elements = tensor.bytes.data()] {
        constexpr Elements run = 32 * kib;  // few enough to be counted in narrow lanes
        for (Elements first = 0; first < size; first += run) {
            std::uint16_t in_run = 0;
            for (Elements i = first, end = std::min(first + run, size); i < end; ++i)
                in_run += test(load<Value>(elements, i)) ? 1 : 0;
            count += in_run;
        }
    });
    return count;
}

template <class Integer>
Count count_at_ends(const Tensor& out) {
    return count_elements<Integer>(out, [](Integer value) {
        return value == std::numeric_limits<Integer>::min() || value == std::numeric_limits<Integer>::max();
    });
}

/// Floats are ordered by the bits of their magnitude, with NaN beyond infinity.
template <class Bits>
void count_unusual_floats(const Tensor& out, Bits infinity, OutputFindings& findings) {
    const auto count_from = [&](Bits minimum) {
        constexpr Bits magnitude = std::numeric_limits<Bits>::max() >> 1;
        return count_elements<Bits>(out, [=](Bits bits) { return static_cast<Bits>(bits & magnitude) >= minimum; });
    };
    const Count unusual = count_from(infinity - 1);
    findings.nan = unusual > 0 ? count_from(infinity + 1) : 0;
    findings.saturated = unusual - findings.nan;
}

std::string origin_of_nan(const LoadedPlan& call, const Tensor& out) {
    Elements first = 0;
    while (!std::isnan(out.as_float(first))) ++first;
    const Elements row = out.shape.size() < 2 ? 0 : first / columns_of(out.shape) % rows_of(out.shape);
    const std::string place = fmt::format("row {} and column {}", row, first % columns_of(out.shape));
    const std::string source = call.plan->source_of_nan(call.inputs, first);
    return source.empty() ? "the first is in " + place : fmt::format("the first, in {}, comes from {}", place, source);
}

}  // namespace

OutputFindings output_findings(const LoadedPlan& call, const Tensor& out) {
    OutputFindings findings{out.size()};
    switch (out.dtype) {
        case DType::int8: findings.saturated = count_at_ends<std::int8_t>(out); break;
        case DType::int32: findings.saturated = count_at_ends<std::int32_t>(out); break;
        case DType::float16: count_unusual_floats<std::uint16_t>(out, Float16::infinity, findings); break;
        case DType::bfloat16: count_unusual_floats<std::uint16_t>(out, BFloat16::infinity, findings); break;
        case DType::float32: count_unusual_floats<std::uint32_t>(out, binary32::infinity, findings); break;
        default: break;
    }
    const bool fills_range = std::ranges::any_of(call.plan->uses, &TensorUse::fills_range);
    if (out.dtype == DType::int4) {
        findings.saturated = count_elements<std::int8_t>(
            unpacked(out), [=](std::int8_t value) { return value == -8 || (value == 7 && !fills_range); });
    } else if (fills_range) {
        findings.saturated = count_elements<std::int8_t>(out, [](std::int8_t value) { return value == INT8_MIN; });
    }
    findings.caveat = call.plan->value_caveat;
    if (findings.nan > 0) findings.nan_origin = origin_of_nan(call, out);
    return findings;
}

}  // namespace cubesim
