// How large a layer's sums and outputs can become, and what else only its weight can show.
#include <algorithm>
#include <cmath>

#include "base/files/mapped_file.hpp"
#include "studies/audit/checks.hpp"

namespace cubesim {
namespace {

constexpr double largest_int8_magnitude = 128;

/// Over the weights of one output channel.
struct ChannelSums {
    std::int64_t sum = 0;
    std::int64_t magnitudes = 0;
};

void add_weights(ChannelSums& sums, std::span<const std::byte> weights) {
    std::int32_t sum = 0;
    std::int32_t magnitudes = 0;
#pragma omp simd reduction(+ : sum, magnitudes)
    for (std::size_t i = 0; i < weights.size(); ++i) {  // NOLINT(modernize-loop-convert)
        sum += static_cast<std::int8_t>(weights[i]);
        magnitudes += std::abs(static_cast<std::int8_t>(weights[i]));
    }
    sums.sum += sum;
    sums.magnitudes += magnitudes;
}

/// Only one piece of the weight is mapped at a time.
std::vector<ChannelSums> channel_sums(const WeightFiles& weights, const StoredLinear& linear) {
    constexpr Bytes piece_bytes = 8 * mib;  // whose sums fit in 32 bits
    const StoredTensor& weight = *linear.weight;
    std::vector<ChannelSums> sums(linear.n());
    for (Bytes place = 0; place < weight.size;) {
        const Tensor piece = map_file_range(weights.files[weight.file], weight.offset + place,
                                            std::min(piece_bytes, weight.size - place));
        for (std::span<const std::byte> rest = piece.bytes; !rest.empty();) {
            const Bytes length = std::min<Bytes>(linear.k() - place % linear.k(), std::ssize(rest));
            add_weights(sums[place / linear.k()], rest.first(length));
            rest = rest.subspan(length);
            place += length;
        }
    }
    return sums;
}

std::vector<float> values_or_zeros(const AuditSubject& subject, const StoredLinear& linear, std::string_view suffix) {
    const StoredTensor* stored = subject.find(linear, suffix);
    return stored == nullptr ? std::vector<float>(linear.n()) : subject.weights.map(*stored).floats();
}

/// quant_bias is the float bias in units of deq_scale, less what the input's offset adds to each sum.
void check_quant_bias(const AuditSubject& subject, const StoredLinear& linear, std::span<const float> scales,
                      const std::vector<ChannelSums>& sums, AuditFindings& findings) {
    const std::vector<float> stored = values_or_zeros(subject, linear, "quant_bias");
    const std::vector<float> bias = values_or_zeros(subject, linear, "bias");
    const double offset = values_or_zeros(subject, linear, "input_offset").front();
    Count wrong = 0;
    for (Elements channel = 0; channel < linear.n(); ++channel) {
        const double from_bias = bias[channel] / scales[channel];
        const double from_offset = offset * sums[channel].sum;
        const double slack = 1 + 0.01 * (std::abs(from_bias) + std::abs(from_offset));
        wrong += std::abs(stored[channel] - (from_bias - from_offset)) > slack ? 1 : 0;
    }
    if (wrong == 0) return;
    findings.warn("quant_bias", linear.tensor_name("quant_bias"),
                  "{} of its {} values are not bias / deq_scale - input_offset x the weight's row sum{}", wrong,
                  linear.n(),
                  subject.find(linear, "bias") == nullptr ? ", unless the layer has a bias that was not saved" : "");
}

}  // namespace

/// A static layer's inputs are bytes, so its outputs have a bound. A dynamic layer's grow with its activations, so it
/// is judged on activations of magnitude 1. Unless the weight is read, all of it is taken to be at full scale.
void check_range(const AuditSubject& subject, const StoredLinear& linear, std::span<const float> scales,
                 AuditFindings& findings) {
    if (scales.empty()) return;
    const bool is_static = linear.scheme.has_static_tensors();
    const bool exact = subject.options.reads_weights;
    const std::vector<ChannelSums> sums = exact ? channel_sums(subject.weights, linear) : std::vector<ChannelSums>{};
    const std::vector<float> biases = values_or_zeros(subject, linear, "quant_bias");
    if (exact && subject.find(linear, "quant_bias") != nullptr)
        check_quant_bias(subject, linear, scales, sums, findings);

    double largest_sum = 0;
    double largest_output = 0;
    for (Elements channel = 0; channel < linear.n(); ++channel) {
        const double magnitudes = exact ? sums[channel].magnitudes : largest_int8_magnitude * linear.k();
        const double sum = largest_int8_magnitude * magnitudes + std::abs(biases[channel]);
        largest_sum = std::max(largest_sum, sum);
        largest_output = std::max(largest_output, scales[channel] * (is_static ? sum : magnitudes));
    }
    const char* premise =
        exact ? "with these weights" : "with weights at full scale (--read-weights uses the real ones)";
    const double limit = subject.serving.dtype == DType::float16 ? largest_float16 : BFloat16::widen(BFloat16::largest);
    if (largest_output > limit) {
        const char* scale = subject.find(linear, "deq_scale") != nullptr ? "deq_scale" : "weight_scale";
        findings.warn("overflow", linear.tensor_name(scale),
                      "outputs can overflow {}, which ends at {:.5g}: they reach {:.3g} from {} {}",
                      name_of(subject.serving.dtype), limit, largest_output,
                      is_static ? "inputs at full scale" : "activations of magnitude 1", premise);
    }
    if (largest_sum > INT32_MAX) {
        findings.warn(
            "overflow",
            linear.tensor_name(is_static && subject.find(linear, "quant_bias") != nullptr ? "quant_bias" : "weight"),
            "the sums can overflow int32: they reach {:.3g} {}", largest_sum, premise);
    }
}

}  // namespace cubesim
