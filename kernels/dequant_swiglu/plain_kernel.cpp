// plain: gates and ups arrive in buffers of their own, and the scalar unit works out each row's scale.
#include "kernels/dequant_swiglu/schedule.hpp"
#include "kernels/toolkit/quantizer/swiglu_steps.hpp"

namespace cubesim::dequant_swiglu {
namespace {

class PlainKernel final : public quantizer::CoreKernel {
public:
    PlainKernel(std::shared_ptr<const Setup> setup, Count core)
        : CoreKernel(setup->family),
          setup_(std::move(setup)),
          rows_(even_share(core, setup_->tiling.cores, problem_.x.rows())) {}

private:
    Count passes() const override { return rows_.pieces(pass_.rows); }

    void prepare() override {
        if (problem_.smoothed) copy(smooth_.first(width_), setup_->smooth);
        if (problem_.dequantizes()) {
            for (const Count half : {0, 1})
                copy(weight_scales_.row(half).first(width_), setup_->weight_scale.columns({half * width_, width_}));
            copy(tokens_, setup_->x_scale.columns(rows_));
        }
        if (problem_.smoothed || problem_.dequantizes()) sync(Pipe::mte2, Pipe::vector, "scales ready");
    }

    /// Each pass has places of its own among the core's scales, so only different cores share a pattern.
    Pattern pattern(Count index) const override {
        const Span rows = rows_.piece(index, pass_.rows);
        return {{index, rows_.size},
                {setup_->x.rows(rows).start(), setup_->y.rows(rows).start(), setup_->scale.columns(rows_).start()}};
    }

    /// Instructions also cover the padding of the rows.
    void run(Count index) override {
        const Span rows = rows_.piece(index, pass_.rows);
        const Extent extent{rows.size, pass_.columns};
        for (const Count half : {0, 1}) {
            Queue& queue = half == 0 ? gates_ : ups_;
            copy(queue.alloc(extent).columns({0, width_}), setup_->x.slice(rows, {half * width_, width_}));
            queue.enque();
        }
        const TensorView input = input_floats_.first(extent);
        const TensorView spare = spare_.first(extent);
        const TensorView values = activations_.first(extent);
        const TensorView gates = gates_.deque();
        if (problem_.dequantizes()) {
            sync(Pipe::mte2, Pipe::scalar, "token scales ready");
            get_value(Register::token, tokens_.element(index));
        }
        cast(input, gates);
        gates_.free();
        dequantize(input, 0);
        quantizer::silu(*this, spare, input, spare);
        cast(input, ups_.deque());
        dequantize(input, 1);
        ups_.free();
        mul(values, spare, input);
        if (problem_.smoothed) mul(values, values, smooth_);

        abs(input, values);
        for (Elements row = 0; row < rows.size; ++row) {
            scale_row(values.row(row).first(width_), input.row(row).first(width_),
                      scales_.element(index * pass_.rows + row));
        }
        const TensorView rounded = round_to_float16(values, DType::int16);
        const TensorView output = outputs_.alloc(extent);
        cast(output, rounded);
        outputs_.publish();
        copy(setup_->y.rows(rows), output.columns({0, width_}));
        outputs_.free();
    }

    void finish() override {
        sync(Pipe::scalar, Pipe::mte3, "scales ready");
        copy(setup_->scale.columns(rows_), scales_);
        for (Queue* queue : {&gates_, &ups_, &outputs_}) queue->drain();
    }

    void dequantize(View values, Count half) {
        if (!problem_.dequantizes()) return;
        mul(values, values, weight_scales_.row(half));
        muls(values, values, Register::token);
    }

    /// The library's ReduceMax ends by fetching its result, and the kernel then waits for that once more.
    void scale_row(View values, View magnitudes, View scale) {
        quantizer::reduce_peak(*this, scale, magnitudes);
        sync(Pipe::vector, Pipe::scalar, "peak in UB");
        get_value(Register::scale, scale);
        sync(Pipe::scalar, Pipe::vector, "peak in register");
        sync(Pipe::vector, Pipe::scalar, "peak in UB");
        emit(ScalarOp{ScalarOpcode::div, Register::scale, Register::scale, quantizer::int8_peak});
        set_value(scale, Register::scale);
        emit(ScalarOp{ScalarOpcode::div, Register::scale, 1.0F, Register::scale});
        muls(values, values, Register::scale);
    }

    const std::shared_ptr<const Setup> setup_;
    const Problem& problem_ = setup_->problem;
    const Span rows_;
    const Elements width_ = problem_.width();
    const Extent pass_{setup_->tiling.rows_per_pass, padded_width(problem_)};

    const TensorView input_floats_ = ub(DType::float32, pass_);
    const TensorView spare_ = ub(DType::float32, pass_);
    Queue gates_{*this, position::vecin, {"gate ready", "gate free"}, {problem_.x.dtype, pass_}};
    Queue ups_{*this, position::vecin, {"up ready", "up free"}, {problem_.x.dtype, pass_}};
    const TensorView activations_ = ub(DType::float32, pass_);
    const TensorView smooth_ = ub(DType::float32, problem_.smoothed ? pass_.columns : 0);
    Queue outputs_{*this, position::vecout, quantizer::y_flags, {DType::int8, pass_}};
    const TensorView scales_ = ub(DType::float32, rows_.size);
    const TensorView weight_scales_ = ub(DType::float32, {problem_.dequantizes() ? 2 : 0, pass_.columns});
    const TensorView tokens_ = ub(DType::float32, problem_.dequantizes() ? rows_.size : 0);
};

}  // namespace

std::unique_ptr<quantizer::CoreKernel> plain_kernel(std::shared_ptr<const Setup> setup, Count core) {
    return std::make_unique<PlainKernel>(std::move(setup), core);
}

}  // namespace cubesim::dequant_swiglu
