#include "studies/verify/causes.hpp"

#include <algorithm>
#include <cmath>

#include "model/numbers/scale_word.hpp"

namespace cubesim {
namespace {

constexpr std::int64_t exact_310p_sums = 65536;

struct Suspect {
    const char* name;
    const char* text;
    bool possible;
    Arithmetic arithmetic;
};

std::vector<Suspect> arithmetic_suspects(const Problem& problem) {
    const bool bias = problem.bias_dtype.has_value();
    const bool words = holds_scale_words(problem.x2_scale_dtype);
    return {
        {"bias_dropped",
         "the dump lacks the bias: each column is off by a constant, its bias times its scale",
         bias,
         {.bias_times = 0}},
        {"bias_doubled",
         "the dump has one extra bias, as when every rank of a split along k adds it",
         bias,
         {.bias_times = 2}},
        {"scale_not_truncated",
         "the dump uses the whole float32 scale, but the device keeps only its top 19 bits",
         words,
         {.truncates_scale = false}},
        {"other_token_order",
         "the dump multiplies by the two scales in the other order; the kernel decides that, so check --soc, "
         "--x2-format and --bank",
         problem.per_token,
         {.other_token_order = true}},
        {"offset_ignored",
         "the dump lacks the offset, which counts only if it is packed into the scale words",
         words,
         {.applies_packed_offset = false}},
        {"offset_ignored",
         "the dump adds an offset that the device ignores: it reads only a packed one, and only for int8 output",
         words,
         {.adds_documented_offset = true}},
        {"saturation",
         "the dump overflows differently: one side saturates where the other gives infinity or wraps",
         true,
         {.other_overflow = true}},
        {"scale_dropped",
         "the dump was not multiplied by x2Scale: a constant ratio of 1 / scale in each column",
         true,
         {.applies_scale = false}},
        {"first_scale_only",
         "the dump uses the first scale for every column, as the device does with an x2Scale of shape (1, n)",
         problem.per_channel,
         {.first_scale_only = true}},
        {"token_scale_dropped",
         "the dump was not multiplied by x1Scale",
         problem.per_token,
         {.applies_token_scale = false}},
        {"documented_formula",
         "the dump is the documented formula rounded once; the device rounds at every step",
         true,
         {.exact = true}},
    };
}

class Investigation {
public:
    Investigation(const Comparison& comparison, Count mismatches)
        : comparison_(comparison), problem_(comparison.call.job.problem), allowed_(mismatches / 20) {}

    bool solved() const { return best_ && best_->unexplained == 0; }
    const std::optional<Explanation>& best() const { return best_; }

    /// `fits` says whether the suspect accounts for the dump's value at an index.
    template <class Fits>
    void consider(const char* name, const char* text, Fits fits) {
        const Count limit = best_ ? best_->unexplained - 1 : allowed_;
        Count unexplained = 0;
        for (Elements index = 0; index < comparison_.dump.size() && unexplained <= limit; ++index)
            unexplained += fits(index) ? 0 : 1;
        if (unexplained <= limit) best_ = {name, text, unexplained};
    }

    void consider(const char* name, const char* text, const Formula& formula) {
        consider(name, text, [&](Elements index) { return comparison_.agrees(index, formula.bits(index)); });
    }

    void consider_weight(const char* name, const char* text, const Tensor& x2, Format format, bool transposed) {
        if (solved()) return;
        const Tensor sums = raw_sums(comparison_.call, x2, format, transposed, comparison_.options);
        consider(name, text, Formula(comparison_.call, sums, comparison_.options.overflow));
    }

    void consider_layouts() {
        const MatmulOperands& operands = comparison_.call.operands;
        const bool transposed = problem_.transpose_x2;
        Tensor plain = operands.x2;
        if (!plain) {
            plain = Tensor::allocate(operands.x2.shape, DType::int8);
            nz_to_nd(problem_.x2_shape(), operands.x2_nz.bytes, plain.bytes);
        }
        consider_weight("weight_transposed",
                        "the dump reads the weight transposed: check transposeX2 and the weight's strides", plain,
                        Format::nd, !transposed);
        // The API refuses an unconverted weight unless NZ has no padding for it.
        if (plain.size() != problem_.x2_shape().bytes(Format::nz)) return;
        consider_weight("nd_read_as_nz",
                        "the dump reads the plain ND weight as NZ: convert it with aclnnTransMatmulWeight", plain,
                        Format::nz, transposed);
        if (!operands.x2_nz) return;
        consider_weight("nd_read_as_nz",
                        "the dump takes the weight's NZ bytes for a plain matrix, or what was given as NZ is plain ND",
                        operands.x2_nz, Format::nd, transposed);
    }

    /// Causes that leave a mark on the differences, though we cannot compute the dump from them.
    void consider_patterns() {
        if (!holds_scale_words(problem_.x2_scale_dtype)) return;
        const Formula formula = comparison_.formula();
        const Tensor& ours = comparison_.ours;
        const Tensor& dump = comparison_.dump;
        if (comparison_.call.job.soc.is_310p()) {
            consider("310p_deviation",
                     "the 310P's known deviation: 1 ULP where the accumulator is beyond 65536; --set "
                     "sum_significant_bits=16 may reproduce it",
                     [&](Elements index) {
                         return !comparison_.differs(index) ||
                                (std::abs(formula.accumulator(index)) > exact_310p_sums &&
                                 ulp_distance(ours.dtype, ours.bits(index), dump.bits(index)) == 1);
                     });
        }
        // The words have lost up to 2^-10 of each scale, always towards zero. A few differences prove nothing.
        if (allowed_ == 0 || ours.dtype != DType::float16 || comparison_.call.operands.unpacked_scale) return;
        consider("scale_not_truncated",
                 "the dump is up to 0.1% larger, as if made from the float32 scales before they were cut to 19 bits",
                 [&](Elements index) {
                     const float ratio = dump.as_float(index) / ours.as_float(index);
                     return !comparison_.differs(index) ||
                            (ratio > 1 && ulp_distance(ours.dtype, ours.bits(index), dump.bits(index)) <= 2);
                 });
    }

private:
    const Comparison& comparison_;
    const Problem& problem_;
    Count allowed_;
    std::optional<Explanation> best_;
};

}  // namespace

std::optional<Explanation> explain(const Comparison& comparison, Count mismatches) {
    Investigation investigation(comparison, mismatches);
    for (const auto& [name, text, possible, arithmetic] : arithmetic_suspects(comparison.call.job.problem)) {
        if (possible) investigation.consider(name, text, comparison.formula(arithmetic));
    }
    investigation.consider_layouts();
    investigation.consider_patterns();
    if (investigation.best()) return investigation.best();
    const std::optional<Explanation> unwritten = explain_as_unwritten(comparison);
    return unwritten ? unwritten : explain_by_columns(comparison);
}

}  // namespace cubesim
