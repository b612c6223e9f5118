// long_row: a row is too long for UB, so one sweep over its chunks finds the peak and a second quantizes them.
#include "kernels/dynamic_quant/schedule/row_kernel.hpp"

namespace cubesim::dynamic_quant {
namespace {

/// The scales leave together at the end, or whenever so many have filled what is left of UB.
constexpr Elements max_waiting_scales = 2048;

/// A pass is one chunk of one sweep.
class LongRow final : public RowKernel {
public:
    LongRow(const Setup& setup, Count group) : RowKernel(setup, group) {}

private:
    struct Chunk {
        Span row;
        Span columns;
        bool is_second_sweep;
    };

    Count passes() const override { return rows_.size * 2 * chunks_; }

    Chunk chunk_of(Count pass) const {
        return {rows_.piece(pass / (2 * chunks_), 1), all_columns().piece(pass % chunks_, long_row_chunk),
                pass / chunks_ % 2 == 1};
    }

    /// The smooth scales come again with every chunk, behind it.
    void fetch(const Chunk& chunk) {
        const TensorView buffer = inputs_.alloc().columns({0, chunk.columns.size});
        copy(buffer.row(0), setup_.x.slice(chunk.row, chunk.columns));
        if (setup_.smoothed) copy(buffer.row(1), setup_.smooth.columns(chunk.columns));
    }

    /// Its passes are short beside the work that they do.
    Pattern pattern(Count /*index*/) const override { return {}; }

    void run(Count index) override {
        const Chunk chunk = chunk_of(index);
        const TensorView values = values_.first(chunk.columns.size);
        const TensorView spare = spare_.first(chunk.columns.size);
        const TensorView input = read_ahead(inputs_, index, [&](Count next) { fetch(chunk_of(next)); });
        cast(values, input.first(values.extent()));
        if (setup_.smoothed) {
            cast(spare, input.row(1).first(values.extent()));
            mul(values, values, spare);
        }
        inputs_.free();
        if (chunk.is_second_sweep) return quantize(chunk, values);
        abs(spare, values);
        raise_peak(chunk, spare);
        if (chunk.columns.end() == setup_.columns) divide(chunk.row.first);
    }

    /// The scalar unit keeps the old peak only if it is larger, so it forgets a NaN, and with it the chunks before.
    void raise_peak(const Chunk& chunk, View magnitudes) {
        find_peaks(peak_, magnitudes);
        read_scalar(value_register, peak_);
        const Scalar old = chunk.columns.first == 0 ? Scalar(0.0F) : peak_register();
        emit(ScalarOp{ScalarOpcode::max, peak_register(), old, value_register});
    }

    void divide(Elements row) {
        const Elements waiting = (row - rows_.first) % max_waiting_scales;
        if (waiting == 0 && row > rows_.first) sync(Pipe::mte3, Pipe::scalar, "scales free");
        emit(ScalarOp{ScalarOpcode::div, multiplier_register, setup_.peak_value(), peak_register()});
        emit(ScalarOp{ScalarOpcode::div, value_register, 1.0F, multiplier_register});
        set_value(scales_.element(waiting), value_register);
    }

    void quantize(const Chunk& chunk, View values) {
        const TensorView output = outputs_.alloc(values.extent());
        muls(values, values, multiplier_register);
        cast(output, round_to_float16(values, DType::int32));
        outputs_.publish();
        copy(setup_.y.slice(chunk.row, chunk.columns), output);
        outputs_.free();
        const Span together = rows_.piece((chunk.row.first - rows_.first) / max_waiting_scales, max_waiting_scales);
        if (chunk.columns.end() < setup_.columns || chunk.row.end() < together.end()) return;
        sync(Pipe::scalar, Pipe::mte3, "scales ready");
        copy(setup_.scale.columns(together), scales_.first(together.size));
    }

    void finish() override {
        inputs_.drain();
        outputs_.drain();
    }

    const Count chunks_ = all_columns().pieces(long_row_chunk);
    Queue inputs_{*this, position::vecin, x_flags, {setup_.dtype, {setup_.smoothed ? 2 : 1, long_row_chunk}}, {2}};
    Queue outputs_{*this, position::vecout, y_flags, {setup_.y.dtype, long_row_chunk}, {2}};
    const TensorView values_ = floats(long_row_chunk);
    const TensorView spare_ = floats(long_row_chunk);
    const TensorView peak_ = floats(1);
    const TensorView scales_ = floats(std::min(rows_.size, max_waiting_scales));
};

}  // namespace

std::unique_ptr<CoreKernel> long_row_kernel(const Setup& setup, Count group) {
    return std::make_unique<LongRow>(setup, group);
}

}  // namespace cubesim::dynamic_quant
