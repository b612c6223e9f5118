// The cube multiplies int4 only by int4, so a W4A8 kernel first splits each int8 activation: x = 16 high + low + 8.
// Follows op_kernel/grouped_matmul_antiquant_a8w4_msd_pre.h of ops-transformer 9.1.0.
#pragma once

#include "kernels/toolkit/api/ai_core.hpp"

namespace cubesim {

/// A vector core's part. From begin() to end() it has the start of UB to itself, whatever buffers lie there, so a BAR
/// all must part it from their use. It keeps no state, and every row takes the same instructions.
class Int4Split {
public:
    Int4Split(AiCore& core, Elements k) : core_(core), k_(k) {}

    void begin();
    /// `src` is a row of k int8. `dst` has as many bytes, and may be the same: it gets the k `high` and then the k
    /// `low`.
    void split(const TensorView& dst, const TensorView& src);
    void end();

private:
    /// The next buffer of the split's own map of UB.
    TensorView take(DType dtype, Elements count);
    void store(const TensorView& dst, const TensorView& packed, const Flag& is_free, Rounding rounding);

    AiCore& core_;
    Elements k_;
    Bytes used_ = 0;
    TensorView row_ = take(DType::int8, k_);
    TensorView masked_ = take(DType::int8, k_);
    TensorView halves_ = take(DType::float16, k_);
    TensorView high_ = take(DType::int4, k_);
    TensorView low_ = take(DType::int4, k_);
    TensorView mask_ = take(DType::int16, fractal_depth(DType::int16));
};

/// Rows of int8 after their split, as twice as many rows of int4.
inline TensorView split_rows(const TensorView& x) { return x.as({DType::int4, {2 * x.rows(), x.columns()}}); }

}  // namespace cubesim
