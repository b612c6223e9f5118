#include "kernels/toolkit/quantizer/tolerant_explainer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <cmath>

#include "kernels/toolkit/quantizer/arguments.hpp"
#include "kernels/toolkit/quantizer/formula.hpp"

namespace cubesim::quantizer {
namespace {

/// An error of one ULP in one number is up to two in another, and each rounding after it may go the other way.
constexpr std::int64_t ulps_for_each_ulp = 4;
/// Of the float32 values from 64 to 128, which are the largest that int8 holds.
constexpr float largest_ulp = 0x1p-17F;

}  // namespace

Allowance::Allowance(std::initializer_list<VectorOpcode> opcodes) : ulps(0) {
    std::vector<std::string_view> names;
    for (const VectorOpcode opcode : opcodes) {
        ulps += ulps_for_each_ulp * row_of(opcode).tolerance;
        names.push_back(row_of(opcode).name);
    }
    slack = 2 * static_cast<float>(ulps) * largest_ulp;  // the value has its own error, and that of its row's factor
    opcodes_text = fmt::to_string(fmt::join(names, " and "));
}

bool TolerantExplainer::gives(const OutputComparison& output, Elements index, float value, bool through_float16) const {
    const auto is_rounded_to_dump = [&](float moved) {
        if (through_float16) moved = Float16::widen(Float16::round(moved, OverflowMode::saturate));
        return output.agrees(index, integer_bits(std::rint(moved), DType::int8));
    };
    return is_rounded_to_dump(value - allowance_.slack) || is_rounded_to_dump(value + allowance_.slack);
}

bool TolerantExplainer::is_near_scale(const OutputComparison& output, Elements row, float scale) const {
    return ulp_distance(DType::float32, std::bit_cast<std::uint32_t>(scale), output.dump.bits(row)) <= allowance_.ulps;
}

Leeway TolerantExplainer::leeway(const std::vector<OutputComparison>& outputs) const {
    Leeway leeway;
    bool is_inexact = false;
    bool is_unwritten = false;
    for (const OutputComparison& output : outputs) {
        const bool has_scales = output.slot == out_scale.name;
        if (!has_scales && output.slot != out.name) continue;
        const Tensor nearest = copy_of(output.ours);
        for (Elements index = 0, size = nearest.size(); index < size; ++index) {
            if (!output.differs(index)) continue;
            if (index >= written_rows_ * (has_scales ? 1 : columns_)) {
                is_unwritten = true;
            } else if (has_scales ? is_near_scale(output, index, output.ours.as_float(index))
                                  : accepts(output, index)) {
                is_inexact = true;
            } else {
                continue;
            }
            store_bits(nearest.dtype, nearest.bytes.data(), index, output.dump.bits(index));
        }
        leeway.outputs.set(output.slot, nearest);
    }
    std::vector<std::string> reasons;
    if (is_inexact) {
        reasons.push_back(fmt::format(
            "a device's {} are not exactly rounded, which allows a float32 {} ULPs, and a value {:.2g} before it is "
            "rounded",
            allowance_.opcodes_text, allowance_.ulps, allowance_.slack));
    }
    if (is_unwritten) reasons.push_back(fmt::format("the device writes only the first {} rows", written_rows_));
    leeway.reason = fmt::to_string(fmt::join(reasons, "; or because "));
    return leeway;
}

}  // namespace cubesim::quantizer
