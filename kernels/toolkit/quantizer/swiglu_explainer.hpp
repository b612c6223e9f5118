// The explainer of every kernel that ends in SwiGLU and a dynamic quantizer.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "kernels/explainer.hpp"

namespace cubesim::quantizer {

/// Its outputs are in the slots `out` and `out_scale`.
struct SwigluFormula {
    /// How a row is scaled and rounded.
    enum class Ending : std::uint8_t {
        divides,          ///< by peak * (1 / 127)
        multiplies,       ///< by 1 / (peak / 127)
        through_float16,  ///< as `multiplies`, and the product is rounded twice
    };

    Elements rows = 0;   ///< that are written
    Elements width = 0;  ///< of the output
    /// The dequantized input: gates in the first `width` columns, and ups in the rest. It is asked row by row.
    std::function<float(Elements row, Elements column)> value;
    Ending ending = Ending::multiplies;
    float limit = 0;  ///< 0 for none
    float alpha = 1;
    std::optional<float> up_bias;
    std::function<float(Elements row, Elements column)> smooth;  ///< a factor of the activation; may be empty

    /// A usual mistake before SwiGLU, and what `value` is under it.
    struct Suspect {
        std::string_view name;
        std::string_view text;
        std::function<float(Elements row, Elements column)> value;
    };
    std::vector<Suspect> suspects;
};

std::unique_ptr<Explainer> swiglu_explainer(SwigluFormula formula);

}  // namespace cubesim::quantizer
