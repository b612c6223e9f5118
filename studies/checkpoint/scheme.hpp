// How one linear layer of a checkpoint is quantized.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cubesim {

struct Scheme {
    enum class Kind : std::uint8_t {
        floating,
        w8a8,          ///< static: one scale and offset for the layer's input
        w8a8_dynamic,  ///< a scale for each token
        w8a8_mix,      ///< static on an instance that only decodes, and otherwise dynamic
        w4a8_dynamic,  ///< routed experts with int4 weights, a scale for each channel, and an assist bias
        w4a4_dynamic,  ///< a dense layer whose weights and activations are int4
        not_modelled,
    };

    Kind kind = Kind::floating;
    std::string name = "FLOAT";  ///< as msmodelslim spells it, or a description of one that it does not have
    std::int64_t weight_bits = 16;
    std::string refusal;      ///< why vllm-ascend loads it on no chip, if that is known
    bool packs_rows = false;  ///< rows 2i and 2i + 1 of the stored weight share a byte

    bool has_static_tensors() const { return kind == Kind::w8a8 || kind == Kind::w8a8_mix; }
    bool has_dynamic_tensors() const { return is_dynamic_int8() || is_int4(); }
    bool is_dynamic_int8() const { return kind == Kind::w8a8_dynamic || kind == Kind::w8a8_mix; }
    bool is_int4() const { return kind == Kind::w4a8_dynamic || kind == Kind::w4a4_dynamic; }
    /// In a way that is modelled. The weight is then stored as int8, whatever its values' width.
    bool is_quantized() const { return has_static_tensors() || has_dynamic_tensors(); }
    bool operator==(const Scheme&) const = default;
};

/// msmodelslim stores the assist bias of a W4A8 down projection for each of so many parts of k, which ranks add up.
constexpr std::int64_t assist_parts = 16;

/// Any name but msmodelslim's six, in any letter case, is a scheme that is not modelled.
Scheme scheme_named(std::string_view name);

/// W4A8 in a layout that vllm-ascend has dropped. `layout` completes "W4A8_DYNAMIC ...".
Scheme older_w4a8(std::string_view layout);

/// A user's list of quantized schemes, in any letter case. The int4 ones may lack "_DYNAMIC". Throws InputError.
std::vector<Scheme> parse_schemes(std::string_view names);

}  // namespace cubesim
