// The steps that all of DynamicQuant's kernels are made of.
#pragma once

#include "kernels/dynamic_quant/tiling.hpp"
#include "kernels/toolkit/quantizer/core_kernel.hpp"

namespace cubesim::dynamic_quant {

using quantizer::CoreKernel;

struct Setup {
    Family family = Family::atlas_a2;
    Tiling tiling;
    Elements rows = 0;
    Elements columns = 0;
    DType dtype = DType::bfloat16;
    bool smoothed = false;      ///< and the chip applies the smooth scales
    bool blind_spot = true;     ///< see fold()
    bool scalar_scale = false;  ///< a row's scale is 1 / multiplier, from the scalar unit, and not peak * (1 / 127)
    quantizer::RowsInMemory x;
    quantizer::RowsInMemory smooth;
    quantizer::RowsInMemory y;
    quantizer::RowsInMemory scale;  ///< one column

    bool divides_on_vector_unit() const { return family == Family::atlas_a2 && tiling.variant != Variant::long_row; }

    /// The columns that the peak of a row leaves out; usually none.
    Span blind_columns() const;
};

class RowKernel : public CoreKernel {
protected:
    RowKernel(const Setup& setup, Count core)
        : CoreKernel(setup.family), setup_(setup), rows_(setup.tiling.rows_of_core(core, setup.rows)) {}

    Count passes() const override { return rows_.pieces(setup_.tiling.rows_per_pass); }
    Span rows_of_pass(Count index) const { return rows_.piece(index, setup_.tiling.rows_per_pass); }
    Span all_columns() const { return {0, setup_.columns}; }
    Elements pass_elements() const { return setup_.tiling.rows_per_pass * setup_.columns; }

    /// Room for the smooth scales as floats, if there are any.
    Bytes take_smooth_buffer() { return ub_.take(setup_.smoothed ? setup_.columns * float_bytes : 0); }
    /// They arrive in `staging`.
    void load_smooth_scales(Bytes floats, Bytes staging);

    void magnitudes(Bytes dst, Bytes src, Elements lanes, DType dtype = DType::float32);

    /// Leaves the largest magnitude of each of `rows` rows in one element of `peaks`. The rows follow one another, and
    /// are overwritten.
    void find_peaks(Bytes peaks, Bytes magnitudes, Elements rows, Elements columns, DType dtype = DType::float32);

    /// Reads one value that the vector unit has just made.
    void read_scalar(Register dst, Bytes src, DType dtype = DType::float32);

    const Setup setup_;
    const Span rows_;

private:
    void fold(Bytes row, Elements columns, DType dtype);
};

/// The registers that these kernels name.
constexpr Register multiplier_register = Register::scale;
constexpr Register value_register = Register::token;
constexpr Register peak_register(Count row = 0) { return numbered_register(3 + row); }

std::unique_ptr<CoreKernel> listed_width_kernel(const Setup& setup, Count core);
std::unique_ptr<CoreKernel> multi_row_kernel(const Setup& setup, Count core);
std::unique_ptr<CoreKernel> double_buffered_kernel(const Setup& setup, Count core);
std::unique_ptr<CoreKernel> single_buffered_kernel(const Setup& setup, Count core);
std::unique_ptr<CoreKernel> long_row_kernel(const Setup& setup, Count core);
std::unique_ptr<CoreKernel> v200_kernel(const Setup& setup, Count core);

}  // namespace cubesim::dynamic_quant
