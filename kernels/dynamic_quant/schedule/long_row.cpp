// long_row: a row is too long for UB, so one sweep over its chunks finds the peak and a second quantizes them.
#include "kernels/dynamic_quant/schedule/row_kernel.hpp"

namespace cubesim::dynamic_quant {
namespace {

/// The scales leave together at the end, or whenever so many have filled what is left of UB.
constexpr Elements most_waiting_scales = 2048;

/// A pass is one chunk of one sweep.
class LongRow final : public RowKernel {
public:
    LongRow(const Setup& setup, Count core) : RowKernel(setup, core) {}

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
    void load(const Chunk& chunk, Bytes buffer) {
        code_.emit(setup_.x.load(buffer, chunk.row, chunk.columns, 0));
        if (setup_.smoothed) code_.emit(setup_.smooth.load(buffer + chunk_bytes_, {0, 1}, chunk.columns, 0));
    }

    void pass(Count index) override {
        const Chunk chunk = chunk_of(index);
        const Elements lanes = chunk.columns.size;
        const Bytes input = inputs_.take(index, passes());
        cast(values_, DType::float32, input, setup_.dtype, lanes);
        if (setup_.smoothed) {
            cast(spare_, DType::float32, input + chunk_bytes_, setup_.dtype, lanes);
            combine(VectorOpcode::mul, values_, {values_}, {spare_}, lanes);
        }
        inputs_.release();
        if (chunk.is_second_sweep) return quantize(chunk);
        raise_peak(chunk);
        if (chunk.columns.end() == setup_.columns) divide(chunk.row.first);
    }

    /// The scalar unit keeps the old peak only if it is larger, so it forgets a NaN, and with it the chunks before.
    void raise_peak(const Chunk& chunk) {
        magnitudes(spare_, values_, chunk.columns.size);
        find_peaks(peak_, spare_, 1, chunk.columns.size);
        read_scalar(value_register, peak_);
        const Scalar old = chunk.columns.first == 0 ? Scalar(0.0F) : peak_register();
        code_.emit(ScalarOp{ScalarOpcode::max, peak_register(), old, value_register});
    }

    void divide(Elements row) {
        const Elements waiting = (row - rows_.first) % most_waiting_scales;
        if (waiting == 0 && row > rows_.first) code_.sync(Pipe::mte3, Pipe::scalar, "scales free");
        code_.emit(ScalarOp{ScalarOpcode::div, multiplier_register, peak_value, peak_register()});
        code_.emit(ScalarOp{ScalarOpcode::div, value_register, 1.0F, multiplier_register});
        code_.emit(ScalarStore{scales_ + waiting * float_bytes, value_register});
    }

    void quantize(const Chunk& chunk) {
        const Bytes output = outputs_.acquire();
        with_scalar(VectorOpcode::muls, values_, values_, multiplier_register, chunk.columns.size);
        narrow(output, values_, chunk.columns.size, DType::int32);
        outputs_.publish();
        code_.emit(setup_.y.store(output, chunk.row, chunk.columns, 0));
        outputs_.release();
        const Span together = rows_.piece((chunk.row.first - rows_.first) / most_waiting_scales, most_waiting_scales);
        if (chunk.columns.end() < setup_.columns || chunk.row.end() < together.end()) return;
        code_.sync(Pipe::scalar, Pipe::mte3, "scales ready");
        code_.emit(setup_.scale.store(scales_, together, {0, 1}, float_bytes));
    }

    void finish() override {
        inputs_.drain();
        outputs_.drain();
    }

    const Count chunks_ = all_columns().pieces(long_row_chunk);
    const Bytes chunk_bytes_ = long_row_chunk * size_of(setup_.dtype);
    quantizer::ReadAhead inputs_{code_, ub_, (setup_.smoothed ? 2 : 1) * chunk_bytes_,
                                 [this](Count pass, Bytes buffer) { load(chunk_of(pass), buffer); }};
    BufferRing outputs_{code_, quantizer::output_channel, ub_, long_row_chunk, 2};
    const Bytes values_ = ub_.take(long_row_chunk * float_bytes);
    const Bytes spare_ = ub_.take(long_row_chunk * float_bytes);
    const Bytes peak_ = ub_.take(block_bytes);
    const Bytes scales_ = ub_.take(std::min(rows_.size, most_waiting_scales) * float_bytes);
};

}  // namespace

std::unique_ptr<CoreKernel> long_row_kernel(const Setup& setup, Count core) {
    return std::make_unique<LongRow>(setup, core);
}

}  // namespace cubesim::dynamic_quant
