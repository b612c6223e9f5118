// single_buffered and double_buffered: every instruction covers one row.
#include "kernels/dynamic_quant/schedule/row_kernel.hpp"

namespace cubesim::dynamic_quant {
namespace {

using quantizer::repeated_block;

class RowByRowKernel : public RowKernel {
protected:
    using RowKernel::RowKernel;

    void begin() override {
        fill(dividend_, peak_value, floats_per_block);
        if (!setup_.scalar_scale) fill(reciprocal_, 1 / peak_value, floats_per_block);
        load_smooth_scales(smooth_, values_);
    }

    /// Takes a row to float16 integers in `values_`. write_row() finishes it.
    void round_row(Bytes input, DType integer) {
        const Elements lanes = setup_.columns;
        cast(values_, DType::float32, input, setup_.dtype, lanes);
        if (setup_.smoothed) combine(VectorOpcode::mul, values_, {values_}, {smooth_}, lanes);
        magnitudes(spare_, values_, lanes);
        find_peaks(peak_, spare_, 1, lanes);
        if (setup_.scalar_scale) {
            combine(VectorOpcode::div, multiplier_, {dividend_}, {peak_}, 1);
            read_scalar(multiplier_register, multiplier_);
            code_.emit(ScalarOp{ScalarOpcode::div, value_register, 1.0F, multiplier_register});
            with_scalar(VectorOpcode::muls, values_, values_, multiplier_register, lanes);
        } else {
            vector({.opcode = VectorOpcode::brcb, .dst = {multiplier_}, .a = {peak_}, .lanes = vector_lanes});
            combine(VectorOpcode::div, multiplier_, {dividend_}, {multiplier_}, floats_per_block);
            combine(VectorOpcode::mul, values_, {values_}, repeated_block(multiplier_), lanes);
        }
        round_to_float16(values_, lanes, integer);
    }

    void write_row(Bytes output, Bytes scale) {
        if (setup_.scalar_scale) {
            code_.emit(ScalarStore{scale, value_register});
        } else {
            combine(VectorOpcode::mul, scale, {peak_}, {reciprocal_}, 1);
        }
        cast(output, DType::int8, values_, DType::float16, setup_.columns);
    }

    const Bytes input_pitch_ = round_up(setup_.columns * size_of(setup_.dtype), block_bytes);
    const Bytes output_pitch_ = round_up(setup_.columns, block_bytes);

private:
    const Bytes values_ = ub_.take(setup_.columns * float_bytes);
    const Bytes spare_ = ub_.take(setup_.columns * float_bytes);
    const Bytes smooth_ = take_smooth_buffer();
    const Bytes dividend_ = ub_.take(block_bytes);
    const Bytes reciprocal_ = ub_.take(block_bytes);
    const Bytes peak_ = ub_.take(block_bytes);
    const Bytes multiplier_ = ub_.take(repeat_bytes);
};

constexpr Channel scalar_scale_channel{Pipe::scalar, Pipe::mte3, "scale ready", "scale free"};

class SingleBuffered final : public RowByRowKernel {
public:
    SingleBuffered(const Setup& setup, Count core) : RowByRowKernel(setup, core) {}

private:
    void pass(Count index) override {
        const Span row = rows_of_pass(index);
        const Bytes input = inputs_.acquire();
        code_.emit(setup_.x.load(input, row, all_columns(), input_pitch_));
        inputs_.publish();
        const Bytes scale = scales_.acquire();
        const Bytes output = outputs_.acquire();
        round_row(input, DType::int32);
        write_row(output, scale);
        outputs_.publish();
        scales_.publish();
        inputs_.release();
        code_.emit(setup_.y.store(output, row, all_columns(), output_pitch_));
        code_.emit(setup_.scale.store(scale, row, {0, 1}, block_bytes));
        outputs_.release();
        scales_.release();
    }

    void finish() override {
        for (BufferRing* ring : {&inputs_, &outputs_, &scales_}) ring->drain();
    }

    BufferRing inputs_{code_, quantizer::input_channel, ub_, input_pitch_, 1};
    BufferRing outputs_{code_, quantizer::output_channel, ub_, output_pitch_, 1};
    BufferRing scales_{code_, scalar_scale_channel, ub_, block_bytes, 1};
};

class DoubleBuffered final : public RowByRowKernel {
public:
    DoubleBuffered(const Setup& setup, Count core) : RowByRowKernel(setup, core) {}

private:
    void pass(Count index) override {
        const Span rows = rows_of_pass(index);
        const Bytes input = inputs_.take(index, passes());
        for (Elements row = 0; row < rows.size; ++row) {
            round_row(input + row * input_pitch_, DType::int16);
            if (index > 0 && row == 0) await_stores();
            write_row(output_ + row * output_pitch_, scales_ + row * block_bytes);
        }
        inputs_.release();
        code_.sync(Pipe::vector, Pipe::mte3, quantizer::output_channel.ready);
        code_.emit(setup_.y.store(output_, rows, all_columns(), output_pitch_));
        code_.emit(setup_.scale.store(scales_, rows, {0, 1}, block_bytes));
    }

    /// The vector unit gets its instructions from the scalar unit, so to hold that one back holds both.
    void await_stores() {
        code_.sync(Pipe::mte3, setup_.scalar_scale ? Pipe::scalar : Pipe::vector, quantizer::output_channel.free);
    }

    void finish() override { inputs_.drain(); }

    quantizer::ReadAhead inputs_{code_, ub_, setup_.tiling.rows_per_pass* input_pitch_,
                                 [this](Count pass, Bytes buffer) {
                                     code_.emit(setup_.x.load(buffer, rows_of_pass(pass), all_columns(), input_pitch_));
                                 }};
    const Bytes output_ = ub_.take(setup_.tiling.rows_per_pass * output_pitch_);
    const Bytes scales_ = ub_.take(setup_.tiling.rows_per_pass * block_bytes);
};

}  // namespace

std::unique_ptr<CoreKernel> single_buffered_kernel(const Setup& setup, Count core) {
    return std::make_unique<SingleBuffered>(setup, core);
}

std::unique_ptr<CoreKernel> double_buffered_kernel(const Setup& setup, Count core) {
    return std::make_unique<DoubleBuffered>(setup, core);
}

}  // namespace cubesim::dynamic_quant
