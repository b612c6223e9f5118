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
    V200(const Setup& setup, Count core) : RowKernel(setup, core) {}

private:
    struct Tile {
        Span rows;
        Span columns;
        bool finds_peaks;
        bool quantizes;
    };

    Count passes() const override { return RowKernel::passes() * chunks_ + rows_.size * reloaded_chunks_; }

    Tile tile_of(Count pass) const {
        const Count together = chunks_ + setup_.tiling.rows_per_pass * reloaded_chunks_;
        const Span rows = rows_of_pass(pass / together);
        const Count step = pass % together;
        if (step < chunks_) return {rows, all_columns().piece(step, width_), true, step >= reloaded_chunks_};
        const Count reload = step - chunks_;
        return {rows.piece(reload / reloaded_chunks_, 1), all_columns().piece(reload % reloaded_chunks_, width_), false,
                true};
    }

    void pass(Count index) override {
        const Tile tile = tile_of(index);
        const bool ends_rows = tile.finds_peaks && tile.columns.end() == setup_.columns;
        const Bytes input = inputs_.take(index, passes());
        const Bytes output = tile.quantizes ? outputs_.acquire() : 0;
        for (Elements row = 0; row < tile.rows.size; ++row) {
            const Register peak = peak_register((tile.rows.first + row) % floats_per_block);
            const Bytes values = input + row * input_pitch_;
            if (tile.finds_peaks) raise_peak(peak, values, tile.columns);
            if (ends_rows) code_.emit(ScalarStore{peaks_ + row * float_bytes, peak});
            if (tile.quantizes) quantize(output + row * width_, values, peak, tile.columns.size);
        }
        inputs_.release();
        const Bytes scales = ends_rows ? make_scales(tile.rows.size) : 0;
        if (tile.quantizes) {
            outputs_.publish();
            code_.emit(setup_.y.store(output, tile.rows, tile.columns, width_));
            outputs_.release();
        }
        if (ends_rows) {
            scales_.publish();
            code_.emit(setup_.scale.store(scales, tile.rows, {0, 1}, float_bytes));
            scales_.release();
        }
    }

    /// The library's routine reduces each repeat to one element, and then those.
    void raise_peak(Register peak, Bytes values, Span columns) {
        constexpr Elements lanes = repeat_bytes / size_of(DType::float16);
        const auto reduce = [&](Bytes dst, Bytes src, Count repeats, Elements width) {
            if (repeats == 0 || width == 0) return;
            vector({.opcode = VectorOpcode::reduce_max,
                    .to = DType::float16,
                    .from = DType::float16,
                    .dst = {dst, size_of(DType::float16)},
                    .a = {src, repeat_bytes},
                    .lanes = width,
                    .repeats = repeats});
        };
        magnitudes(spare_, values, columns.size, DType::float16);
        const Count whole = columns.size / lanes;
        reduce(partial_, spare_, whole, lanes);
        reduce(partial_ + whole * size_of(DType::float16), spare_ + whole * repeat_bytes, 1, columns.size % lanes);
        reduce(spare_, partial_, 1, columns.pieces(lanes));
        read_scalar(value_register, spare_, DType::float16);
        code_.emit(ScalarOp{ScalarOpcode::max, peak, columns.first == 0 ? Scalar(0.0F) : peak, value_register});
    }

    /// The multiplier saturates as it becomes a float16. So a row of zeros stays zero, as the vendor's test for it has
    /// it.
    void quantize(Bytes output, Bytes values, Register peak, Elements lanes) {
        code_.emit(ScalarOp{ScalarOpcode::div, multiplier_register, peak_value, peak});
        with_scalar(VectorOpcode::muls, values, values, multiplier_register, lanes, DType::float16);
        cast(output, DType::int8, values, DType::float16, lanes, Rounding::away);
    }

    Bytes make_scales(Elements rows) {
        const Bytes scales = scales_.acquire();
        code_.sync(Pipe::scalar, Pipe::vector, "peaks ready");
        with_scalar(VectorOpcode::muls, scales, peaks_, 1 / peak_value, rows);
        return scales;
    }

    void finish() override {
        inputs_.drain();
        outputs_.drain();
        scales_.drain();
    }

    const Elements width_ = std::min(setup_.columns, v200_chunk);
    const Count chunks_ = all_columns().pieces(width_);
    const Count reloaded_chunks_ = chunks_ > 1 ? setup_.columns / width_ : 0;
    const Bytes input_pitch_ = width_ * size_of(DType::float16);
    quantizer::ReadAhead inputs_{code_, ub_, setup_.tiling.rows_per_pass* input_pitch_,
                                 [this](Count pass, Bytes buffer) {
                                     const Tile tile = tile_of(pass);
                                     code_.emit(setup_.x.load(buffer, tile.rows, tile.columns, input_pitch_));
                                 }};
    BufferRing outputs_{code_, quantizer::output_channel, ub_, setup_.tiling.rows_per_pass* width_, 1};
    BufferRing scales_{code_,
                       {Pipe::vector, Pipe::mte3, "scales ready", "scales free"},
                       ub_,
                       setup_.tiling.rows_per_pass* float_bytes,
                       1};
    const Bytes spare_ = ub_.take(input_pitch_);
    const Bytes partial_ = ub_.take(repeat_bytes);
    const Bytes peaks_ = ub_.take(setup_.tiling.rows_per_pass * float_bytes);
};

}  // namespace

std::unique_ptr<CoreKernel> v200_kernel(const Setup& setup, Count core) { return std::make_unique<V200>(setup, core); }

}  // namespace cubesim::dynamic_quant
