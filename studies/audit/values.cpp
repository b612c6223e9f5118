// The numbers in a layer's scales, offsets and bias.
#include <algorithm>
#include <cmath>

#include "model/numbers/scale_word.hpp"
#include "studies/audit/checks.hpp"

namespace cubesim {
namespace {

using Floats = std::vector<float>;

/// A scale that was stored in bfloat16 is off by up to 0.4%.
constexpr float scale_tolerance = 0.02F;

float rounded_to(DType dtype, float value) { return static_cast<float>(value_of(dtype, float_bits(dtype, value))); }

/// The bits of a scale from 2^-64 to 128, read as an integer. No real scale is as large as that integer.
bool is_bit_pattern_as_number(float value) { return value >= 0x1F800000 && value <= 0x43000000; }

class ValueChecks {
public:
    ValueChecks(const AuditSubject& subject, const StoredLinear& linear, AuditFindings& findings)
        : subject_(subject), linear_(linear), findings_(findings), dtype_(subject.serving.dtype) {}

    Floats run() {
        for (const char* suffix : {"weight_offset", "weight_zero_point", "input_zero_point"})
            require_none(suffix, values_of(suffix), std::identity(),
                         "not 0, but the kernel is symmetric and never reads it");
        for (const char* suffix : {"bias", "input_offset"})
            require_none(suffix, values_of(suffix), [](float value) { return !std::isfinite(value); }, "not finite");
        Floats weight_scales = sound_scales("weight_scale", values_of("weight_scale"));
        if (linear_.scheme.is_int4()) {
            require_none(
                "scale_bias", values_of("scale_bias"), [](float value) { return !std::isfinite(value); }, "not finite",
                "scale_bias");
            check_int4(subject_, linear_, weight_scales, findings_);
        } else if (linear_.scheme.has_dynamic_tensors()) {
            if (serving_rules(subject_.platform.soc).casts_weight_scales)
                require_in_dtype("weight_scale", "", weight_scales);
            if (!linear_.scheme.has_static_tensors()) check_range(subject_, linear_, weight_scales, findings_);
        }
        return linear_.scheme.has_static_tensors() ? check_static(weight_scales) : weight_scales;
    }

private:
    Floats values_of(std::string_view suffix) const {
        const StoredTensor* stored = subject_.find(linear_, suffix);
        return stored == nullptr ? Floats{} : subject_.weights.map(*stored).floats();
    }

    /// Reports the values that are `bad`. Returns whether there is none.
    template <class Value, class Bad>
    bool require_none(std::string_view suffix, const std::vector<Value>& values, Bad bad, std::string_view what,
                      std::string_view check = "scale") {
        const auto first = std::ranges::find_if(values, bad);
        if (first == values.end()) return true;
        const Count count = std::count_if(first, values.end(), bad);
        findings_.error(check, linear_.tensor_name(suffix), "{} of its {} values {} {}; the first is {} at index {}",
                        count, values.size(), count == 1 ? "is" : "are", what, *first, first - values.begin());
        return false;
    }

    /// None unless all are sound.
    Floats sound_scales(std::string_view suffix, Floats scales) {
        const auto is_sound = [](float scale) {
            return scale > 0 && scale < HUGE_VALF && !is_bit_pattern_as_number(scale);
        };
        if (std::ranges::all_of(scales, is_sound)) return scales;
        // Only a tensor's first finding is kept.
        require_none(suffix, scales, [](float scale) { return !std::isfinite(scale); }, "not finite (NaN or inf)");
        require_none(suffix, scales, [](float scale) { return scale == 0; }, "zero, which wipes those outputs out");
        require_none(suffix, scales, [](float scale) { return scale < 0; }, "negative, which no quantizer writes");
        require_none(suffix, scales, is_bit_pattern_as_number,
                     "as large as a float's bits: an int64 scale was converted by value, not by its bits");
        return {};
    }

    /// For what the loader rounds to the model's type. `derived` says how it comes from the tensor, if it does.
    void require_in_dtype(std::string_view suffix, std::string_view derived, const Floats& values) {
        // Every normal number of float16, and so of bfloat16, is safe.
        const auto is_lost = [&](float value) {
            if (value > 0x1p-14F && value < 0x1p15F) return false;
            return rounded_to(dtype_, value) == 0 || std::isinf(rounded_to(dtype_, value));
        };
        require_none(suffix, values, is_lost, fmt::format("zero or infinite in {}{}", name_of(dtype_), derived));
    }

    /// The int64 form holds each float32's bits, widened.
    Floats decoded_words(const Tensor& stored) {
        constexpr int word_fields_end = ScaleWord::relu_position + 1;
        std::vector<std::int64_t> words(stored.size());
        std::ranges::copy(stored.bytes, std::as_writable_bytes(std::span(words)).begin());
        const auto is_small = [](std::uint64_t word) { return ScaleWord{word}.looks_converted_by_value(); };
        const auto is_wide = [](std::uint64_t word) { return word >> word_fields_end != 0; };
        if (!require_none(
                "deq_scale", words, is_small,
                "zero or so small that they scale by 0: a float was converted to int64 by value, not by its bits") ||
            !require_none("deq_scale", words, is_wide, "negative or too large for the bits of a float32 scale")) {
            return {};
        }
        Floats scales(words.size());
        std::ranges::transform(words, scales.begin(), [](std::uint64_t word) { return ScaleWord{word}.whole_scale(); });
        return scales;
    }

    /// The loader copies deq_scale into a parameter whose type follows from the model's, and a copy converts by value.
    Floats dequantization_scales(const StoredTensor& stored) {
        const bool has_words = holds_scale_words(*stored.dtype);
        if (has_words != (dtype_ == DType::float16)) {
            findings_.error("dtype", stored.name,
                            "it is {}, but a {} model needs it as {}, and the loader would convert it by value: "
                            "quantize the model in {}, or serve it in the type that it was quantized in",
                            name_of(*stored.dtype), name_of(dtype_), has_words ? "float32" : "int64", name_of(dtype_));
        }
        const Tensor tensor = subject_.weights.map(stored);
        return sound_scales("deq_scale", has_words ? decoded_words(tensor) : tensor.floats());
    }

    /// Returns the weight's scales, which deq_scale holds times the input's.
    Floats check_static(Floats weight_scales) {
        const Floats input_scales = sound_scales("input_scale", values_of("input_scale"));
        const StoredTensor* stored = subject_.find(linear_, "deq_scale");
        Floats scales = stored == nullptr ? Floats{} : dequantization_scales(*stored);
        if (input_scales.empty()) return weight_scales;
        const float input_scale = input_scales.front();
        require_in_dtype("input_scale", " as the reciprocal that the quantize kernel multiplies by", {1 / input_scale});

        Floats products = weight_scales;
        for (float& product : products) product *= input_scale;
        if (stored == nullptr) {
            scales = products;
            require_in_dtype("weight_scale", " once multiplied by input_scale", scales);
        } else if (!scales.empty() && !products.empty()) {
            Floats ratios(scales.size());
            std::ranges::transform(scales, products, ratios.begin(), std::divides());
            require_none(
                "deq_scale", ratios, [](float ratio) { return std::abs(ratio - 1) > scale_tolerance; },
                "not input_scale times weight_scale, but a multiple of that");
        }
        check_range(subject_, linear_, scales, findings_);
        for (float& scale : scales) scale /= input_scale;
        return scales;
    }

    const AuditSubject& subject_;
    const StoredLinear& linear_;
    AuditFindings& findings_;
    DType dtype_;
};

}  // namespace

std::vector<float> check_values(const AuditSubject& subject, const StoredLinear& linear, AuditFindings& findings) {
    return ValueChecks(subject, linear, findings).run();
}

}  // namespace cubesim
