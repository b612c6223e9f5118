// What `verify` allows of kernels whose values pass through opcodes that a device does not round exactly.
#pragma once

#include <initializer_list>
#include <string>

#include "kernels/explainer.hpp"
#include "model/isa/vector_opcodes.hpp"

namespace cubesim::quantizer {

inline constexpr std::string_view inexact_swiglu_caveat =
    "a device's EXP and vector divide are not exactly rounded, so scales may differ by a few ULPs there, and a few "
    "values by one; verify allows for that";

/// How far a device may be from our result, which follows from the tolerances in the rows of the opcodes on the way.
struct Allowance {
    explicit Allowance(std::initializer_list<VectorOpcode> opcodes);

    std::int64_t ulps;  ///< of a float32, such as a row's scale
    float slack;        ///< of a quantized value, before it is rounded
    std::string opcodes_text;
};

/// Accepts an element of `out` if its last float32 value gives it once moved by the slack, one of `out_scale` within
/// the ULPs, and anything in rows that the kernel does not write. Other outputs have to match.
class TolerantExplainer : public Explainer {
public:
    Leeway leeway(const std::vector<OutputComparison>& outputs) const override;

protected:
    TolerantExplainer(Allowance allowance, Elements written_rows, Elements columns)
        : allowance_(std::move(allowance)), written_rows_(written_rows), columns_(columns) {}

    /// Whether gives() holds for this element of `out`, by the kernel's own formula.
    virtual bool accepts(const OutputComparison& output, Elements index) const = 0;

    /// Whether the dump has what this value, or one within the slack of it, is rounded to.
    bool gives(const OutputComparison& output, Elements index, float value, bool through_float16 = false) const;
    bool is_near_scale(const OutputComparison& output, Elements row, float scale) const;

    const Allowance allowance_;
    const Elements written_rows_;
    const Elements columns_;
};

}  // namespace cubesim::quantizer
