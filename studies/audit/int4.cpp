// What only the values of an int4 weight can show.
#include <algorithm>
#include <cmath>
#include <vector>

#include "base/files/mapped_file.hpp"
#include "studies/audit/checks.hpp"

namespace cubesim {
namespace {

constexpr int min_int4 = -8;
constexpr int max_int4 = 7;

/// The kernel takes this from the low half of each activation, and the assist bias gives it back.
constexpr double assist_factor = 8;

/// A fault of the writer shows in any row, so these are read even without --read-weights.
constexpr Elements sampled_rows = 2;

/// Over a part of one output channel's weights.
struct Int4Sums {
    std::int64_t sum = 0;
    std::int64_t magnitudes = 0;
    std::int64_t out_of_range = 0;
};

enum class Nibble : std::uint8_t { whole_byte, low, high };

Int4Sums sums_of(std::span<const std::byte> bytes, Nibble nibble) {
    const int left = nibble == Nibble::low ? 4 : 0;
    const int right = nibble == Nibble::whole_byte ? 0 : 4;
    Int4Sums sums;
    for (const std::byte byte : bytes) {
        const int value = static_cast<std::int8_t>(byte << left) >> right;
        sums.sum += value;
        sums.magnitudes += std::abs(value);
        sums.out_of_range += value < min_int4 || value > max_int4 ? 1 : 0;
    }
    return sums;
}

/// For each of the `parts` of each channel in the first `rows` of the stored weight, which is mapped in pieces.
std::vector<Int4Sums> read_int4_sums(const WeightFiles& weights, const StoredLinear& linear, Elements rows,
                                     Count parts) {
    const Elements k = linear.k();
    const Elements rows_in_piece = std::max<Elements>(1, 8 * mib / k);
    const std::vector nibbles =
        linear.scheme.packs_rows ? std::vector{Nibble::low, Nibble::high} : std::vector{Nibble::whole_byte};
    std::vector<Int4Sums> sums;
    for (Elements first = 0; first < rows; first += rows_in_piece) {
        const Tensor piece = map_file_range(weights.files[linear.weight->file], linear.weight->offset + first * k,
                                            std::min(rows_in_piece, rows - first) * k);
        for (std::span<const std::byte> rest = piece.bytes; !rest.empty(); rest = rest.subspan(k)) {
            for (const Nibble nibble : nibbles) {
                for (Count part = 0; part < parts; ++part)
                    sums.push_back(sums_of(rest.subspan(part * (k / parts), k / parts), nibble));
            }
        }
    }
    return sums;
}

void check_assist(const AuditSubject& subject, const StoredLinear& linear, std::span<const float> scales,
                  std::span<const Int4Sums> sums, AuditFindings& findings) {
    constexpr double tolerance = 1e-5;  // of the sum of magnitudes, for a float32 sum in any order
    const std::vector<float> stored = subject.weights.map(*subject.find(linear, "scale_bias")).floats();
    const Count parts = linear.assist_columns();
    const auto count_wrong = [&](Count channel_flip) {
        Count count = 0;
        for (Count index = 0; index < std::ssize(sums); ++index) {
            const double unit = assist_factor * scales[index / parts];
            const Int4Sums& part = sums[((index / parts) ^ channel_flip) * parts + index % parts];
            count += std::abs(stored[index] - unit * part.sum) > tolerance * unit * part.magnitudes ? 1 : 0;
        }
        return count;
    };
    const Count wrong = count_wrong(0);
    if (wrong == 0) return;
    findings.report(
        subject.severity_for(linear.name), "scale_bias", linear.tensor_name("scale_bias"),
        "{} of the {} values that were checked are not 8 x weight_scale x the sum of the weights{}. "
        "Nothing on a device checks it, and every output of those channels is wrong{}",
        wrong, sums.size(), parts > 1 ? " in that sixteenth of the row" : "",
        count_wrong(1) == 0 ? ". They fit if the halves of each byte are swapped: row 2i belongs in the low half" : "");
}

/// W4A8 rounds the sums of both halves of its activations to float16. W4A4's outputs are float16 in any model, and are
/// judged on activations of magnitude 1.
void check_float16_reach(const AuditSubject& subject, const StoredLinear& linear, std::span<const float> scales,
                         std::span<const Int4Sums> sums, Count parts, AuditFindings& findings) {
    const bool exact = subject.options.reads_weights;
    const bool is_w4a8 = linear.scheme.kind == Scheme::Kind::w4a8_dynamic;
    std::vector<double> magnitudes(scales.size(), exact ? 0.0 : -1.0 * min_int4 * linear.k());
    for (Count index = 0; exact && index < std::ssize(sums); ++index)
        magnitudes[index / parts] += sums[index].magnitudes;
    double reach = 0;
    for (std::size_t channel = 0; channel < scales.size(); ++channel)
        reach = std::max(reach, (is_w4a8 ? -min_int4 : 1) * magnitudes[channel] * scales[channel]);
    if (reach < largest_float16) return;
    findings.warn("overflow", linear.tensor_name("weight_scale"), "{} float16, which ends at {}: they reach {:.3g} {}",
                  is_w4a8 ? "the kernel's partial sums can saturate" : "outputs can overflow", largest_float16, reach,
                  exact ? "with these weights" : "with weights at full scale (--read-weights uses the real ones)");
}

}  // namespace

void check_int4(const AuditSubject& subject, const StoredLinear& linear, std::span<const float> scales,
                AuditFindings& findings) {
    const Count parts = linear.scheme.packs_rows ? linear.assist_columns() : 1;
    // The check of the layer's call reports a k that does not divide.
    if (scales.empty() || linear.k() % parts != 0) return;
    const Elements rows = linear.weight->shape[0];
    const std::vector<Int4Sums> sums = read_int4_sums(
        subject.weights, linear, subject.options.reads_weights ? rows : std::min(rows, sampled_rows), parts);
    if (std::ranges::any_of(sums, [](const Int4Sums& part) { return part.out_of_range > 0; }))
        findings.report(subject.severity_for(linear.name), "int4_range", linear.weight->name,
                        "it has values outside -8 to 7, of which the loader keeps only the low four bits");
    if (linear.scheme.packs_rows) check_assist(subject, linear, scales, sums, findings);
    check_float16_reach(subject, linear, scales, sums, parts, findings);
}

}  // namespace cubesim
