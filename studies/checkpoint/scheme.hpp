// How one linear layer of a checkpoint is quantized.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace cubesim {

struct Scheme {
    enum class Kind : std::uint8_t {
        floating,
        w8a8,          ///< static: one scale and offset for the layer's input
        w8a8_dynamic,  ///< a scale for each token
        w8a8_mix,      ///< static on an instance that only decodes, and otherwise dynamic
        not_modelled,
    };

    Kind kind = Kind::floating;
    std::string name = "FLOAT";  ///< as msmodelslim spells it, or a description of one that it does not have
    std::int64_t weight_bits = 16;
    std::string refusal;  ///< why vllm-ascend loads it on no chip, if that is known

    bool has_static_tensors() const { return kind == Kind::w8a8 || kind == Kind::w8a8_mix; }
    bool has_dynamic_tensors() const { return kind == Kind::w8a8_dynamic || kind == Kind::w8a8_mix; }
    bool is_int8() const { return has_static_tensors() || has_dynamic_tensors(); }
    bool operator==(const Scheme&) const = default;
};

/// Any name but msmodelslim's four, in any letter case, is a scheme that is not modelled.
Scheme scheme_named(std::string_view name);

/// A user's choice among the three int8 schemes, in any letter case. Throws InputError.
Scheme parse_int8_scheme(std::string_view name);

}  // namespace cubesim
