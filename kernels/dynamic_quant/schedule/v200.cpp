// The 310P's kernels. They work in float16, one row at a time, and the scalar unit divides.
#include <algorithm>

#include "kernels/dynamic_quant/schedule/row_kernel.hpp"

namespace cubesim::dynamic_quant {
namespace {

/// A pass is one load. Short rows need one for all the rows that are quantized together. Long rows need one for each
/// chunk of them, to find the peaks, and then one for each whole chunk of each row; a ragged last chunk is still in UB
/// when the peaks are known, and is quantized there.
class V200 final : public RowKernel {
public:
    V200(const Setup& setup, Count group) : RowKernel(setup, group) {}

private:
    struct Tile {
        Span rows;
        Span columns;
        bool finds_peaks;
        bool quantizes;
    };

    Count passes() const override { return RowKernel::passes() * chunks_ + rows_.size * reloaded_chunks_; }

    Tile tile_of(Count pass) const {
        const Count together = chunks_ + rows_per_pass_ * reloaded_chunks_;
        const Span rows = rows_of_pass(pass / together);
        const Count step = pass % together;
        if (step < chunks_) return {rows, all_columns().piece(step, width_), true, step >= reloaded_chunks_};
        const Count reload = step - chunks_;
        return {rows.piece(reload / reloaded_chunks_, 1), all_columns().piece(reload % reloaded_chunks_, width_), false,
                true};
    }

    Pattern pattern(Count index) const override {
        if (chunks_ > 1) return {};
        Pattern pattern = RowKernel::pattern(index);
        pattern.key.push_back(rows_of_pass(index).first % floats_per_block);  // which chooses the registers
        return pattern;
    }

    void run(Count index) override {
        const Tile tile = tile_of(index);
        const bool ends_rows = tile.finds_peaks && tile.columns.end() == setup_.columns;
        const TensorView input = read_ahead(inputs_, index, [&](Count next) {
            const Tile ahead = tile_of(next);
            const TensorView x = setup_.x.slice(ahead.rows, ahead.columns);
            copy(inputs_.alloc(x.extent()), x);
        });
        const TensorView output = tile.quantizes ? outputs_.alloc(input.extent()) : TensorView{};
        for (Elements row = 0; row < tile.rows.size; ++row) {
            const Register peak = peak_register((tile.rows.first + row) % floats_per_block);
            if (tile.finds_peaks) raise_peak(peak, input.row(row), tile.columns.first == 0);
            if (ends_rows) set_value(peaks_.element(row), peak);
            if (tile.quantizes) quantize(output.row(row), input.row(row), peak);
        }
        inputs_.free();
        const TensorView scales = ends_rows ? make_scales(tile.rows.size) : TensorView{};
        if (tile.quantizes) store(outputs_, setup_.y.slice(tile.rows, tile.columns), output);
        if (ends_rows) store(scales_, setup_.scale.columns(tile.rows), scales);
    }

    /// The library's routine reduces each repeat to one element, and then those.
    void raise_peak(Register peak, View values, bool starts_row) {
        constexpr Elements lanes = repeat_bytes / size_of(DType::float16);
        const Count whole = values.columns() / lanes;
        const Span rest{whole * lanes, values.columns() % lanes};
        abs(spare_.first(values.extent()), values);
        if (whole > 0) reduce(VectorOpcode::reduce_max, partial_.first(whole), spare_.reshape({whole, lanes}));
        if (rest.size > 0) reduce(VectorOpcode::reduce_max, partial_.element(whole), spare_.columns(rest));
        reduce(VectorOpcode::reduce_max, spare_.first(1), partial_.first(ceil_div(values.columns(), lanes)));
        read_scalar(value_register, spare_);
        emit(ScalarOp{ScalarOpcode::max, peak, starts_row ? Scalar(0.0F) : peak, value_register});
    }

    /// The multiplier saturates as it becomes a float16. So a row of zeros stays zero, as the vendor's test for it has
    /// it.
    void quantize(View output, View values, Register peak) {
        emit(ScalarOp{ScalarOpcode::div, multiplier_register, setup_.peak_value(), peak});
        muls(values, values, multiplier_register);
        cast(output, values, Rounding::away);
    }

    TensorView make_scales(Elements rows) {
        TensorView scales = scales_.alloc(rows);
        sync(Pipe::scalar, Pipe::vector, "peaks ready");
        muls(scales, peaks_.first(rows), 1 / setup_.peak_value());
        return scales;
    }

    void store(Queue& queue, View dst, View src) {
        queue.publish();
        copy(dst, src);
        queue.free();
    }

    void finish() override {
        for (Queue* queue : {&inputs_, &outputs_, &scales_}) queue->drain();
    }

    const Elements width_ = std::min(setup_.columns, v200_chunk);
    const Count chunks_ = all_columns().pieces(width_);
    const Count reloaded_chunks_ = chunks_ > 1 ? setup_.columns / width_ : 0;
    Queue inputs_{*this, position::vecin, x_flags, {DType::float16, {rows_per_pass_, width_}}, {.stages = 2}};
    Queue outputs_{*this, position::vecout, y_flags, {DType::int8, {rows_per_pass_, width_}}};
    Queue scales_{*this, position::vecout, {"scales ready", "scales free"}, {DType::float32, rows_per_pass_}};
    const TensorView spare_ = ub(DType::float16, width_);
    const TensorView partial_ = ub(DType::float16, repeat_bytes / size_of(DType::float16));
    const TensorView peaks_ = floats(rows_per_pass_);
};

}  // namespace

std::unique_ptr<CoreKernel> v200_kernel(const Setup& setup, Count group) {
    return std::make_unique<V200>(setup, group);
}

}  // namespace cubesim::dynamic_quant
