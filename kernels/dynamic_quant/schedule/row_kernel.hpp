// The steps that all of DynamicQuant's kernels are made of.
#pragma once

#include "kernels/dynamic_quant/tiling.hpp"
#include "kernels/toolkit/quantizer/core_kernel.hpp"

namespace cubesim::dynamic_quant {

using quantizer::CoreKernel;
using quantizer::x_flags;
using quantizer::y_flags;

struct Setup {
    Family family = Family::atlas_a2;
    Tiling tiling;
    Elements rows = 0;
    Elements columns = 0;
    DType dtype = DType::bfloat16;
    bool smoothed = false;      ///< and the chip applies the smooth scales
    bool blind_spot = true;     ///< see fold()
    bool scalar_scale = false;  ///< a row's scale is 1 / multiplier, from the scalar unit, and not peak * (1 / 127)
    TensorView x;
    TensorView smooth;
    TensorView y;
    TensorView scale;

    float peak_value() const { return peak_value_of(y.dtype); }
    bool divides_on_vector_unit() const { return family == Family::atlas_a2 && tiling.variant != Variant::long_row; }

    /// The columns that the peak of a row leaves out; usually none.
    Span blind_columns() const;
};

class RowKernel : public CoreKernel {
protected:
    RowKernel(const Setup& setup, Count group)
        : CoreKernel(setup.family), setup_(setup), rows_(setup.tiling.rows_of_core(group, setup.rows)) {}

    Count passes() const override { return rows_.pieces(setup_.tiling.rows_per_pass); }
    Span rows_of_pass(Count index) const { return rows_.piece(index, setup_.tiling.rows_per_pass); }
    /// For a kernel whose pass is rows_of_pass(), and which may load the next.
    Pattern pattern(Count index) const override;
    Span all_columns() const { return {0, setup_.columns}; }

    TensorView floats(Elements count) { return ub(DType::float32, count); }
    /// As floats into `smooth`, if there are any. They arrive in `staging`.
    void load_smooth_scales(View smooth, View staging);

    /// Leaves the largest element of each row in one of `peaks`. The rows are overwritten.
    void find_peaks(View peaks, View magnitudes);

    /// Reads one value that the vector unit has just made.
    void read_scalar(Register dst, View src);

    const Setup setup_;
    const Span rows_;
    const Elements rows_per_pass_ = setup_.tiling.rows_per_pass;

private:
    void fold(View row);
};

/// The registers that these kernels name.
constexpr Register multiplier_register = Register::scale;
constexpr Register value_register = Register::token;
constexpr Register peak_register(Count row = 0) { return numbered_register(3 + row); }

std::unique_ptr<CoreKernel> listed_width_kernel(const Setup& setup, Count group);
std::unique_ptr<CoreKernel> multi_row_kernel(const Setup& setup, Count group);
std::unique_ptr<CoreKernel> double_buffered_kernel(const Setup& setup, Count group);
std::unique_ptr<CoreKernel> single_buffered_kernel(const Setup& setup, Count group);
std::unique_ptr<CoreKernel> long_row_kernel(const Setup& setup, Count group);
std::unique_ptr<CoreKernel> v200_kernel(const Setup& setup, Count group);

}  // namespace cubesim::dynamic_quant
