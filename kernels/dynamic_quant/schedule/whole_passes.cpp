// multi_row and listed_width: the rows of a pass lie side by side in UB, and most instructions cover them all.
#include <algorithm>

#include "kernels/dynamic_quant/schedule/row_kernel.hpp"
#include "kernels/toolkit/vector_code.hpp"
#include "model/isa/instruction.hpp"

namespace cubesim::dynamic_quant {
namespace {

using quantizer::repeated_block;

class WholePassKernel : public RowKernel {
protected:
    using RowKernel::RowKernel;

    Bytes take_floats(Elements count) { return ub_.take(count * float_bytes); }

    void load(Bytes input, Span rows) {
        code_.emit(setup_.x.load(input, rows, all_columns(), setup_.columns * size_of(setup_.dtype)));
    }

    /// Fills each row of `spare` with 127 / peak, and multiplies the values by that.
    void scale_values(Bytes spare, Elements rows) {
        combine(VectorOpcode::div, multipliers_, repeated_block(dividend_), {peaks_}, rows);
        VectorCode(code_).broadcast_column(spare, multipliers_, blocks_, rows, setup_.columns);
        combine(VectorOpcode::mul, values_, {values_}, {spare}, rows * setup_.columns);
    }

    void store(Bytes output, Span rows) {
        code_.emit(setup_.scale.store(scales_, rows, {0, 1}, float_bytes));
        code_.emit(setup_.y.store(output, rows, all_columns(), setup_.columns));
    }

    const Bytes values_ = take_floats(pass_elements());
    const Bytes smooth_ = take_smooth_buffer();
    const Bytes dividend_ = take_floats(floats_per_block);
    const Bytes peaks_ = take_floats(setup_.tiling.rows_per_pass);
    const Bytes multipliers_ = take_floats(setup_.tiling.rows_per_pass);
    const Bytes scales_ = take_floats(setup_.tiling.rows_per_pass);
    const Bytes blocks_ = ub_.take(round_up(setup_.tiling.rows_per_pass, floats_per_block) * block_bytes);
};

class MultiRow final : public WholePassKernel {
public:
    MultiRow(const Setup& setup, Count core) : WholePassKernel(setup, core) {}

private:
    void begin() override {
        fill(dividend_, peak_value, floats_per_block);
        fill(reciprocal_, 1 / peak_value, floats_per_block);
        load_smooth_scales(smooth_, values_);
    }

    void pass(Count index) override {
        const Span rows = rows_of_pass(index);
        const Elements lanes = rows.size * setup_.columns;
        load(input_, rows);
        code_.sync(Pipe::mte2, Pipe::vector, quantizer::input_channel.ready);
        cast(values_, DType::float32, input_, setup_.dtype, lanes);
        code_.sync(Pipe::vector, Pipe::mte2, quantizer::input_channel.free);
        if (setup_.smoothed) combine(VectorOpcode::mul, values_, {values_}, {smooth_for(rows.size)}, lanes);
        magnitudes(spare_, values_, lanes);
        find_peaks(peaks_, spare_, rows.size, setup_.columns);
        scale_values(spare_, rows.size);
        round_to_float16(values_, lanes, DType::int16);

        if (index > 0) code_.sync(Pipe::mte3, Pipe::vector, quantizer::output_channel.free);
        code_.emit(VectorOp{.opcode = VectorOpcode::mul,
                            .dst = {scales_},
                            .a = {peaks_},
                            .b = repeated_block(reciprocal_),
                            .lanes = rows.size});
        cast(output_, DType::int8, values_, DType::float16, lanes);
        code_.sync(Pipe::vector, Pipe::mte3, quantizer::output_channel.ready);
        store(output_, rows);
    }

    /// A copy of the smooth scales for each row, made by ORing them into zeros. If a row has few enough blocks, a
    /// repeat takes one block to eight rows.
    Bytes smooth_for(Elements rows) {
        if (rows == 1) return smooth_;
        fill(spare_, 0.0F, rows * setup_.columns);
        const Bytes row_bytes = setup_.columns * float_bytes;
        const Count blocks = row_bytes / block_bytes;
        const Elements together = blocks < most_repeats ? blocks_per_repeat : 1;
        for (Elements row = 0; row < rows; row += together) {
            VectorOp op{.opcode = VectorOpcode::bit_or, .to = DType::int32, .from = DType::int32};
            op.dst = {spare_ + row * row_bytes};
            op.a = {smooth_};
            op.lanes = setup_.columns;
            if (together > 1) {
                op.dst = {op.dst.start, block_bytes, row_bytes};
                op.a = {smooth_, block_bytes, 0};
                op.lanes = std::min(together, rows - row) * floats_per_block;
                op.repeats = blocks;
            }
            op.b = op.dst;
            vector(op);
        }
        return spare_;
    }

    const Bytes input_ = ub_.take(pass_elements() * size_of(setup_.dtype));
    const Bytes output_ = ub_.take(pass_elements());
    const Bytes spare_ = take_floats(pass_elements());
    const Bytes reciprocal_ = take_floats(floats_per_block);
};

/// Its input buffer has room for floats, and serves as the spare one once the input has been cast.
class ListedWidth final : public WholePassKernel {
public:
    ListedWidth(const Setup& setup, Count core) : WholePassKernel(setup, core) {}

private:
    void begin() override { load_smooth_scales(smooth_, values_); }

    void pass(Count index) override {
        const Span rows = rows_of_pass(index);
        const Elements lanes = rows.size * setup_.columns;
        const Bytes input = inputs_.acquire();
        load(input, rows);
        inputs_.publish();
        cast(values_, DType::float32, input, setup_.dtype, lanes);
        if (setup_.smoothed) apply_smooth_scales(input, rows.size);
        if (setup_.dtype == DType::float16 && !setup_.smoothed) {
            magnitudes(input, input, lanes, DType::float16);
            find_peaks(multipliers_, input, rows.size, setup_.columns, DType::float16);
            cast(peaks_, DType::float32, multipliers_, DType::float16, rows.size);
        } else {
            magnitudes(input, values_, lanes);
            find_peaks(peaks_, input, rows.size, setup_.columns);
        }
        const Bytes output = outputs_.acquire();
        with_scalar(VectorOpcode::muls, scales_, peaks_, 1 / peak_value, rows.size);
        fill(dividend_, peak_value, floats_per_block);
        scale_values(input, rows.size);
        inputs_.release();
        narrow(output, values_, lanes, DType::int32);
        outputs_.publish();
        store(output, rows);
        outputs_.release();
    }

    void apply_smooth_scales(Bytes spare, Elements rows) {
        vector({.opcode = VectorOpcode::vcopy,
                .dst = {spare, setup_.columns * float_bytes},
                .a = {smooth_},
                .lanes = setup_.columns,
                .repeats = rows});
        combine(VectorOpcode::mul, values_, {values_}, {spare}, rows * setup_.columns);
    }

    void finish() override {
        inputs_.drain();
        outputs_.drain();
    }

    BufferRing inputs_{code_, quantizer::input_channel, ub_, pass_elements() * float_bytes, 1};
    BufferRing outputs_{code_, quantizer::output_channel, ub_, pass_elements(), 1};
};

}  // namespace

std::unique_ptr<CoreKernel> multi_row_kernel(const Setup& setup, Count core) {
    return std::make_unique<MultiRow>(setup, core);
}

std::unique_ptr<CoreKernel> listed_width_kernel(const Setup& setup, Count core) {
    return std::make_unique<ListedWidth>(setup, core);
}

}  // namespace cubesim::dynamic_quant
