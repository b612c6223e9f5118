// One output element from its raw sum, step by step. It gives no result to a user: it shows how one came about, and
// what it would have been had something been otherwise.
#pragma once

#include "kernels/explainer.hpp"
#include "kernels/quant_matmul/matmul_plan.hpp"

namespace cubesim {

/// The defaults are what the device does.
struct Arithmetic {
    int bias_times = 1;
    bool truncates_scale = true;
    bool applies_scale = true;
    bool first_scale_only = false;
    bool applies_token_scale = true;
    bool other_token_order = false;
    bool applies_packed_offset = true;
    bool adds_documented_offset = false;  ///< x2Offset, or the packed one even for float16, before rounding
    bool other_overflow = false;          ///< infinity for the largest number, wrapping for clamping, or the reverse
    bool exact = false;                   ///< the documented formula, rounded once
};

class Formula {
public:
    /// `sums` holds x1 times x2 as int32, without any bias.
    Formula(const MatmulPlan& plan, const Tensors& inputs, Tensor sums, OverflowMode overflow,
            const Arithmetic& arithmetic = {});

    std::uint64_t bits(Elements index, std::vector<Intermediate>* steps = nullptr) const;

    /// With the int32 bias.
    std::int64_t accumulator(Elements index) const;

    /// The documented formula, with a 64-bit significand and no limit on range.
    long double exact(Elements index) const;

private:
    Elements channel(Elements index) const {
        return problem_.per_channel && !arithmetic_.first_scale_only ? index % problem_.n : 0;
    }
    Elements bias_index(Elements index) const {
        return (problem_.batched_bias ? index / problem_.n / problem_.m * problem_.n : 0) + index % problem_.n;
    }
    float scale(Elements index) const;
    float token_scale(Elements index) const;
    float float_bias(Elements index) const;
    float documented_offset(Elements index) const;
    std::uint64_t rounded_once(long double value) const;
    std::uint64_t through_scale_word(std::int32_t sum, Elements index, std::vector<Intermediate>* steps) const;
    std::uint64_t through_floats(std::int32_t sum, Elements index, std::vector<Intermediate>* steps) const;

    const MatmulPlan& plan_;
    const Problem& problem_;
    Tensor x2_scale_;
    Tensor unpacked_scale_;
    Tensor x1_scale_;
    Tensor x2_offset_;
    Tensor bias_;
    Tensor sums_;
    OverflowMode overflow_;
    Arithmetic arithmetic_;
};

/// x1 times x2 through a modelled A2, which can write its sums as they are. `x2` is read in its own format.
Tensor raw_sums(const Problem& given, const Tensor& x1, const Tensor& x2, bool transpose_x2,
                const ValueOptions& options);

}  // namespace cubesim
