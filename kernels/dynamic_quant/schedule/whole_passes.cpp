// multi_row and listed_width: the rows of a pass lie side by side in UB, and most instructions cover them all.
#include <algorithm>

#include "kernels/dynamic_quant/schedule/row_kernel.hpp"

namespace cubesim::dynamic_quant {
namespace {

class WholePassKernel : public RowKernel {
protected:
    using RowKernel::RowKernel;

    /// Fills each row of `spare` with 127 / peak, and multiplies the values by that.
    void scale_values(View values, View spare, View peaks) {
        const TensorView multipliers = multipliers_.first(peaks.extent());
        div(multipliers, dividend_.broadcast(), peaks);
        broadcast_column(spare, multipliers, blocks_);
        mul(values, values, spare);
    }

    void store(View output, Span rows) {
        copy(setup_.scale.columns(rows), scales_.first(rows.size));
        copy(setup_.y.rows(rows), output);
    }

    const Elements pass_elements_ = rows_per_pass_ * setup_.columns;
    const TensorView values_ = floats(pass_elements_);
    const TensorView smooth_ = floats(setup_.smoothed ? setup_.columns : 0);
    const TensorView dividend_ = floats(floats_per_block);
    const TensorView peaks_ = floats(rows_per_pass_);
    const TensorView multipliers_ = floats(rows_per_pass_);
    const TensorView scales_ = floats(rows_per_pass_);
    const TensorView blocks_ = ub_for_brcb(rows_per_pass_);
};

class MultiRow final : public WholePassKernel {
public:
    MultiRow(const Setup& setup, Count group) : WholePassKernel(setup, group) {}

private:
    void prepare() override {
        dup(dividend_, setup_.peak_value());
        dup(reciprocal_, 1 / setup_.peak_value());
        load_smooth_scales(smooth_, values_);
    }

    void run(Count index) override {
        const Span rows = rows_of_pass(index);
        const Extent extent{rows.size, setup_.columns};
        const TensorView values = values_.reshape(extent);
        const TensorView spare = spare_.reshape(extent);
        const TensorView peaks = peaks_.first(rows.size);
        copy(input_.reshape(extent), setup_.x.rows(rows));
        sync(Pipe::mte2, Pipe::vector, x_flags.ready);
        cast(values, input_.reshape(extent));
        sync(Pipe::vector, Pipe::mte2, x_flags.free);
        if (setup_.smoothed) mul(values, values, rows.size == 1 ? smooth_ : repeat_smooth_scales(spare));
        abs(spare, values);
        find_peaks(peaks, spare);
        scale_values(values, spare, peaks);
        const TensorView rounded = round_to_float16(values, DType::int16);

        if (index > 0) sync(Pipe::mte3, Pipe::vector, y_flags.free);
        unordered([&] { mul(scales_.first(rows.size), peaks, reciprocal_.broadcast()); });
        cast(output_.reshape(extent), rounded);
        sync(Pipe::vector, Pipe::mte3, y_flags.ready);
        store(output_.reshape(extent), rows);
    }

    /// A copy of the smooth scales in each row, made by ORing them into zeros. If a row has few enough blocks, a repeat
    /// takes one block to eight rows, which to the vector unit are the strips of an NZ matrix.
    TensorView repeat_smooth_scales(View copies) {
        dup(copies, 0.0F);
        const Count blocks = setup_.columns / floats_per_block;
        const bool by_blocks = blocks < max_repeats;
        const TensorView smooth = smooth_.as(DType::int32);
        for (const Span rows : cut(copies.rows(), by_blocks ? blocks_per_repeat : 1)) {
            const TensorView bits = copies.rows(rows).as(DType::int32);
            if (by_blocks) {
                const TensorView strips = bits.as_nz({blocks, rows.size * floats_per_block});
                binary(VectorOpcode::bit_or, strips, smooth.reshape({blocks, floats_per_block}).broadcast(), strips,
                       By::repeats);
            } else {
                binary(VectorOpcode::bit_or, bits, smooth, bits);
            }
        }
        return copies;
    }

    const TensorView input_ = ub(setup_.dtype, pass_elements_);
    const TensorView output_ = ub(setup_.y.dtype, pass_elements_);
    const TensorView spare_ = floats(pass_elements_);
    const TensorView reciprocal_ = floats(floats_per_block);
};

/// Its input buffer has room for floats, and serves as the spare one once the input has been cast.
class ListedWidth final : public WholePassKernel {
public:
    ListedWidth(const Setup& setup, Count group) : WholePassKernel(setup, group) {}

private:
    void prepare() override { load_smooth_scales(smooth_, values_); }

    void run(Count index) override {
        const Span rows = rows_of_pass(index);
        const Extent extent{rows.size, setup_.columns};
        const TensorView values = values_.reshape(extent);
        const TensorView peaks = peaks_.first(rows.size);
        const TensorView spare = inputs_.alloc().reshape(extent);
        const TensorView input = spare.as({setup_.dtype, extent});
        copy(input, setup_.x.rows(rows));
        inputs_.publish();
        cast(values, input);
        if (setup_.smoothed) {
            vcopy(spare, smooth_);
            mul(values, values, spare);
        }
        if (setup_.dtype == DType::float16 && !setup_.smoothed) {
            const TensorView narrow_peaks = multipliers_.as({DType::float16, rows.size});
            abs(input, input);
            find_peaks(narrow_peaks, input);
            cast(peaks, narrow_peaks);
        } else {
            abs(spare, values);
            find_peaks(peaks, spare);
        }
        const TensorView output = outputs_.alloc().reshape(extent);
        muls(scales_.first(rows.size), peaks, 1 / setup_.peak_value());
        dup(dividend_, setup_.peak_value());
        scale_values(values, spare, peaks);
        inputs_.free();
        cast(output, round_to_float16(values, DType::int32));
        outputs_.publish();
        store(output, rows);
        outputs_.free();
    }

    void finish() override {
        inputs_.drain();
        outputs_.drain();
    }

    Queue inputs_{*this, position::vecin, x_flags, {DType::float32, pass_elements_}};
    Queue outputs_{*this, position::vecout, y_flags, {setup_.y.dtype, pass_elements_}};
};

}  // namespace

std::unique_ptr<CoreKernel> multi_row_kernel(const Setup& setup, Count group) {
    return std::make_unique<MultiRow>(setup, group);
}

std::unique_ptr<CoreKernel> listed_width_kernel(const Setup& setup, Count group) {
    return std::make_unique<ListedWidth>(setup, group);
}

}  // namespace cubesim::dynamic_quant
