// The usual reasons why a dump differs from the matmul's result.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/host/parallel.hpp"
#include "kernels/quant_matmul/explain/formula.hpp"
#include "kernels/toolkit/int4.hpp"
#include "model/numbers/nz_layout.hpp"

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
         words ? "the dump is the documented formula rounded once; the device keeps only the scale's top 19 bits, and "
                 "rounds at every step"
               : "the dump is the documented formula rounded once; the device rounds at every step",
         true,
         {.exact = true}},
        // Last, since of two that fit the first is named, and a few outputs often fit both this and the formula.
        {"other_token_order",
         "the dump multiplies by the two scales in the other order; the kernel decides that, so check --soc, "
         "--x2-format and --bank",
         problem.per_token,
         {.other_token_order = true}},
    };
}

/// Whether the dump has the formula's value at an index.
auto fit_of(Formula formula, const OutputComparison& output) {
    return
        [formula = std::move(formula), &output](Elements index) { return output.agrees(index, formula.bits(index)); };
}

Tensor read_as(Format format, Tensor tensor) {
    tensor.format = format;
    return tensor;
}

Tensor with_indices_flipped(const Tensor& int8, Elements mask) {
    Tensor moved = Tensor::allocate(int8.shape, int8.dtype);
    for (Elements index = 0, size = moved.size(); index < size; ++index) moved.bytes[index] = int8.bytes[index ^ mask];
    return moved;
}

class MatmulExplainer final : public Explainer {
public:
    MatmulExplainer(const MatmulPlan& plan, Tensors inputs, const ValueOptions& options)
        : plan_(plan),
          problem_(plan.problem),
          inputs_(std::move(inputs)),
          options_(options),
          weight_(read_as(problem_.x2_format, inputs_[quant_matmul::x2])),
          sums_(sums_with(weight_, problem_.transpose_x2)) {}

    /// Tries changes to the arithmetic and to the weight's layout, and then marks in the differences themselves.
    std::optional<Explanation> explain(const OutputComparison& output, Count mismatches) const override {
        BestExplanation best(output, mismatches);
        for (const auto& [name, text, possible, arithmetic] : arithmetic_suspects(problem_)) {
            if (possible) best.consider(name, text, fit_of(formula(sums_, arithmetic), output));
        }
        if (problem_.is_int4()) consider_nibbles(best, output);
        consider_layouts(best, output);
        if (holds_scale_words(problem_.x2_scale_dtype)) consider_marks(best, output);
        return best.found();
    }

    std::vector<Intermediate> path(std::string_view /*slot*/, Elements index) const override {
        std::vector<Intermediate> steps;
        formula(sums_).bits(index, &steps);
        return steps;
    }

    Tensor documented_output() const override {
        const Formula exact = formula(sums_, {.exact = true});
        Tensor out = Tensor::allocate(problem_.out_dimensions(), problem_.out_dtype);
        constexpr Elements per_task = 1 << 16;
        parallel_for(ceil_div(out.size(), per_task), options_.threads, [&, size = out.size()](Count task) {
            for (Elements index = task * per_task; index < std::min(size, (task + 1) * per_task); ++index)
                store_bits(out.dtype, out.bytes.data(), index, exact.bits(index));
        });
        return out;
    }

private:
    Tensor sums_with(const Tensor& weight, bool transposed) const {
        return raw_sums(problem_, as_int8(quant_matmul::x1, inputs_[quant_matmul::x1]),
                        as_int8(quant_matmul::x2, weight), transposed, options_);
    }

    /// The bytes of an operand, in whichever format they claim to be.
    Tensor as_int8(const TensorSlot& slot, const Tensor& bytes) const {
        if (!problem_.is_int4()) return bytes;
        return unpacked({plan_.use_of(slot)->shape, DType::int4, bytes.bytes, bytes.owner, bytes.format});
    }

    /// Swapping neighbours flips the last bit of an index, and reversing the eight values of an int32 the last three.
    void consider_nibbles(BestExplanation& best, const OutputComparison& output) const {
        const Tensor x1 = as_int8(quant_matmul::x1, inputs_[quant_matmul::x1]);
        const Tensor x2 = as_int8(quant_matmul::x2, weight_);
        for (const auto& [mask, order] :
             {std::pair{1, "in the high half of its byte"}, {7, "in the highest four bits of its int32"}}) {
            for (const auto& [names, of_x1, of_x2] :
                 {std::tuple{"x2", 0, mask}, {"x1", mask, 0}, {"x1 and of x2", mask, mask}}) {
                if (best.is_complete() || (x1.shape.back() & of_x1) != 0 || (x2.shape.back() & of_x2) != 0) continue;
                const Tensor sums = raw_sums(problem_, with_indices_flipped(x1, of_x1), with_indices_flipped(x2, of_x2),
                                             problem_.transpose_x2, options_);
                best.consider("nibble_order",
                              fmt::format("the dump has the first value of {} {}, but the device reads the lowest four "
                                          "bits first: check how it was packed",
                                          names, order),
                              fit_of(formula(sums), output));
            }
        }
    }

    Formula formula(const Tensor& sums, const Arithmetic& arithmetic = {}) const {
        return {plan_, inputs_, sums, options_.overflow, arithmetic};
    }

    Tensor plain_weight() const {
        if (weight_.format == Format::nd) return weight_;
        Tensor plain = Tensor::allocate({problem_.x2_shape().bytes(Format::nd)}, DType::int8);
        nz_to_nd(problem_.x2_shape(), weight_.bytes, plain.bytes);
        return plain;
    }

    void consider_layouts(BestExplanation& best, const OutputComparison& output) const {
        const auto consider = [&](const char* name, const char* text, const Tensor& weight, bool transposed) {
            if (!best.is_complete()) best.consider(name, text, fit_of(formula(sums_with(weight, transposed)), output));
        };
        const bool transposed = problem_.transpose_x2;
        const Tensor plain = plain_weight();
        consider("weight_transposed",
                 "the dump reads the weight transposed: check transposeX2 and the weight's strides", plain,
                 !transposed);
        // The API refuses an unconverted weight unless NZ has no padding for it.
        if (problem_.x2_shape().bytes(Format::nd) != problem_.x2_shape().bytes(Format::nz)) return;
        consider("nd_read_as_nz", "the dump reads the plain ND weight as NZ: convert it with aclnnTransMatmulWeight",
                 read_as(Format::nz, plain), transposed);
        if (weight_.format == Format::nd) return;
        consider("nd_read_as_nz",
                 "the dump takes the weight's NZ bytes for a plain matrix, or what was given as NZ is plain ND",
                 read_as(Format::nd, weight_), transposed);
    }

    /// Causes that leave a mark on the differences, though we cannot compute the dump from them.
    void consider_marks(BestExplanation& best, const OutputComparison& output) const {
        const auto ulps_at = [&](Elements index) {
            return ulp_distance(output.ours.dtype, output.ours.bits(index), output.dump.bits(index));
        };
        if (plan_.soc.is_310p()) {
            best.consider("310p_deviation",
                          "the 310P's known deviation: 1 ULP where the accumulator is beyond 65536; --set "
                          "sum_significant_bits=16 may reproduce it",
                          [&, device = formula(sums_)](Elements index) {
                              return !output.differs(index) ||
                                     (std::abs(device.accumulator(index)) > exact_310p_sums && ulps_at(index) == 1);
                          });
        }
        // The words have lost up to 2^-10 of each scale, always towards zero. A few differences prove nothing.
        if (!best.has_many_mismatches() || output.ours.dtype != DType::float16 || inputs_[quant_matmul::unpacked_scale])
            return;
        best.consider(
            "scale_not_truncated",
            "the dump is up to 0.1% larger, as if made from the float32 scales before they were cut to 19 bits",
            [&](Elements index) {
                const float ratio = output.dump.as_float(index) / output.ours.as_float(index);
                return !output.differs(index) || (ratio > 1 && ulps_at(index) <= 2);
            });
    }

    const MatmulPlan& plan_;
    const Problem& problem_;
    Tensors inputs_;
    ValueOptions options_;
    Tensor weight_;
    Tensor sums_;
};

}  // namespace

std::unique_ptr<Explainer> MatmulPlan::explainer(const Tensors& inputs, const ValueOptions& options) const {
    return std::make_unique<MatmulExplainer>(*this, inputs, options);
}

}  // namespace cubesim
