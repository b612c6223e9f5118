// single_buffered and double_buffered: every instruction covers one row.
#include "kernels/dynamic_quant/schedule/row_kernel.hpp"

namespace cubesim::dynamic_quant {
namespace {

class RowByRowKernel : public RowKernel {
protected:
    using RowKernel::RowKernel;

    void prepare() override {
        dup(dividend_, setup_.peak_value());
        if (!setup_.scalar_scale) dup(reciprocal_, 1 / setup_.peak_value());
        load_smooth_scales(smooth_, values_);
    }

    /// Takes a row to float16 integers. write_row() finishes it.
    TensorView round_row(View input, DType integer) {
        cast(values_, input);
        if (setup_.smoothed) mul(values_, values_, smooth_);
        abs(spare_, values_);
        find_peaks(peak_, spare_);
        if (setup_.scalar_scale) {
            div(multiplier_.first(1), dividend_.first(1), peak_);
            read_scalar(multiplier_register, multiplier_);
            emit(ScalarOp{ScalarOpcode::div, value_register, 1.0F, multiplier_register});
            muls(values_, values_, multiplier_register);
        } else {
            const TensorView block = multiplier_.row(0);
            brcb(multiplier_, peak_);
            div(block, dividend_, block);
            mul(values_, values_, block.broadcast());
        }
        return round_to_float16(values_, integer);
    }

    void write_row(View output, View scale, View rounded) {
        if (setup_.scalar_scale) {
            set_value(scale, value_register);
        } else {
            mul(scale, peak_, reciprocal_.first(1));
        }
        cast(output, rounded);
    }

private:
    const TensorView values_ = floats(setup_.columns);
    const TensorView spare_ = floats(setup_.columns);
    const TensorView smooth_ = floats(setup_.smoothed ? setup_.columns : 0);
    const TensorView dividend_ = floats(floats_per_block);
    const TensorView reciprocal_ = floats(floats_per_block);
    const TensorView peak_ = floats(1);
    const TensorView multiplier_ = ub_for_brcb(1);
};

class SingleBuffered final : public RowByRowKernel {
public:
    SingleBuffered(const Setup& setup, Count group) : RowByRowKernel(setup, group) {}

private:
    void run(Count index) override {
        const Span row = rows_of_pass(index);
        const TensorView input = inputs_.alloc();
        copy(input, setup_.x.rows(row));
        inputs_.publish();
        const TensorView scale = scales_.alloc();
        const TensorView output = outputs_.alloc();
        write_row(output, scale, round_row(input, DType::int32));
        outputs_.publish();
        scales_.publish();
        inputs_.free();
        copy(setup_.y.rows(row), output);
        copy(setup_.scale.columns(row), scale);
        outputs_.free();
        scales_.free();
    }

    void finish() override {
        for (Queue* queue : {&inputs_, &outputs_, &scales_}) queue->drain();
    }

    Queue inputs_{*this, position::vecin, x_flags, {setup_.dtype, setup_.columns}};
    Queue outputs_{*this, position::vecout, y_flags, {setup_.y.dtype, setup_.columns}};
    Queue scales_{*this, {Space::ub, Pipe::scalar, Pipe::mte3}, {"scale ready", "scale free"}, {DType::float32, 1}};
};

class DoubleBuffered final : public RowByRowKernel {
public:
    DoubleBuffered(const Setup& setup, Count group) : RowByRowKernel(setup, group) {}

private:
    void run(Count index) override {
        const Span rows = rows_of_pass(index);
        const TensorView input = read_ahead(inputs_, index, [&](Count next) {
            const TensorView x = setup_.x.rows(rows_of_pass(next));
            copy(inputs_.alloc(x.extent()), x);
        });
        for (Elements row = 0; row < rows.size; ++row) {
            const TensorView rounded = round_row(input.row(row), DType::int16);
            if (index > 0 && row == 0) await_stores();
            write_row(output_.row(row), scales_.row(row), rounded);
        }
        inputs_.free();
        sync(Pipe::vector, Pipe::mte3, y_flags.ready);
        copy(setup_.y.rows(rows), output_.first(input.extent()));
        copy(setup_.scale.columns(rows).reshape({rows.size, 1}), scales_.first({rows.size, 1}));
    }

    /// The vector unit gets its instructions from the scalar unit, so to hold that one back holds both.
    void await_stores() { sync(Pipe::mte3, setup_.scalar_scale ? Pipe::scalar : Pipe::vector, y_flags.free); }

    void finish() override { inputs_.drain(); }

    Queue inputs_{*this, position::vecin, x_flags, {setup_.dtype, {rows_per_pass_, setup_.columns}}, {.stages = 2}};
    const TensorView output_ = ub(setup_.y.dtype, {rows_per_pass_, setup_.columns});
    const TensorView scales_ = ub(DType::float32, {rows_per_pass_, 1});
};

}  // namespace

std::unique_ptr<CoreKernel> single_buffered_kernel(const Setup& setup, Count group) {
    return std::make_unique<SingleBuffered>(setup, group);
}

std::unique_ptr<CoreKernel> double_buffered_kernel(const Setup& setup, Count group) {
    return std::make_unique<DoubleBuffered>(setup, group);
}

}  // namespace cubesim::dynamic_quant
