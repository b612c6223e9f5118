// The epilogue built on the library's dequantiser. Scales and bias are fetched again for every slice.
#include "kernels/toolkit/matmul/dequantiser.hpp"
#include "kernels/toolkit/matmul/epilogue.hpp"

namespace cubesim {
namespace {

/// Rows of floats in UB.
struct FloatRows {
    Bytes start;
    Elements width;

    Bytes row(Count index) const { return start + index * width * float_bytes; }
};

class SumsFirstEpilogue final : public Epilogue {
public:
    SumsFirstEpilogue(Assembler& code, const MatmulTensors& tensors, const EpilogueOptions& options, Count buffers)
        : Epilogue(code, tensors, options, {buffers, buffers, buffers, options.slice_rows}),
          dequantiser_(code, tensors, ub_, options.block_n),
          dequantised_(ub_.take(tensors_.per_token || tensors_.float_bias() ? slice_bytes(float_bytes) : 0)),
          token_rows_(ub_.take(tensors_.per_token ? slice_bytes(float_bytes) : 0)),
          token_blocks_(
              ub_.take(tensors_.per_token ? round_up(options.slice_rows, floats_per_block) * block_bytes : 0)) {}

private:
    /// Rows of sums are whole blocks of int32, and rows of results whole blocks of 16-bit values. The first step that
    /// writes to a buffer of the second width goes row by row where the two differ.
    void finish_slice(const Block& block, Span rows, const Slot& slot) override {
        const Elements narrow = round_up(block.n.size, floats_per_block);
        const Elements wide = round_up(block.n.size, fractal_rows);
        const bool late_results = options_.single_inputs;

        Bytes results = late_results ? 0 : results_.acquire();
        const Bytes sums = fetch_sums(block, rows, slot, narrow);
        sums_.publish();
        const Bytes bias = tensors_.float_bias() ? fetch_bias(block) : 0;
        const Bytes scales = tensors_.per_channel ? fetch_scales(block) : 0;
        if (tensors_.per_channel) {
            scales_.publish();
        } else if (!tensors_.per_token) {
            bias_.publish();  // with a token scale, the flag for that covers the bias too
        }

        FloatRows values = dequantise(sums, scales, rows.size, narrow);
        if (tensors_.per_token) values = scale_by_token(values, rows, wide);
        if (tensors_.float_bias()) values = add_bias(block, values, bias, rows.size, wide);
        if (late_results) {
            sums_.release();
            results = results_.acquire();
        }
        if (tensors_.per_token) vector_.barrier();
        for_rows(rows.size, values.width, wide, [&](Count row, Elements count) {
            vector_.cast(results + row * wide * size_of(tensors_.out_dtype), tensors_.out_dtype, values.row(row),
                         DType::float32, count);
        });
        if (!tensors_.per_token) vector_.barrier();
        if (!late_results) sums_.release();
        store(block, rows, results);
    }

    template <class Emit>
    static void for_rows(Count rows, Elements from_width, Elements to_width, Emit emit) {
        if (from_width == to_width) return emit(0, rows * from_width);
        for (Count row = 0; row < rows; ++row) emit(row, from_width);
    }

    FloatRows dequantise(Bytes sums, Bytes scales, Count rows, Elements width) {
        dequantiser_.multiply(floats_, sums, scales, rows, width);
        const bool goes_on_in_float32 = tensors_.per_token || tensors_.float_bias();
        if (goes_on_in_float32) {
            vector_.add_zero(dequantised_, floats_, rows * width);
            vector_.barrier();
        }
        if (tensors_.per_channel) scales_.release();
        return {goes_on_in_float32 ? dequantised_ : floats_, width};
    }

    FloatRows scale_by_token(const FloatRows& values, Span rows, Elements wide) {
        const Bytes tokens = fetch_tokens(rows);
        tokens_.publish();
        const FloatRows by_row{token_rows_, values.width};
        vector_.broadcast_column(by_row.start, tokens, token_blocks_, rows.size, by_row.width);
        vector_.barrier();
        const FloatRows products{floats_, wide};
        for_rows(rows.size, values.width, wide, [&](Count row, Elements count) {
            vector_.mul(products.row(row), by_row.row(row), values.row(row), count);
        });
        tokens_.release();
        return products;
    }

    FloatRows add_bias(const Block& block, const FloatRows& values, Bytes bias, Count rows, Elements wide) {
        vector_.barrier();
        const Bytes addends = widen_bias(block, bias);
        const FloatRows totals{floats_, wide};
        for (Count row = 0; row < rows; ++row) vector_.add(totals.row(row), values.row(row), addends, block.n.size);
        vector_.barrier();
        bias_.release();
        return totals;
    }

    Dequantiser dequantiser_;
    Bytes dequantised_;
    Bytes token_rows_;
    Bytes token_blocks_;
};

}  // namespace

std::unique_ptr<Epilogue> make_sums_first_epilogue(Assembler& code, const MatmulTensors& tensors,
                                                   const EpilogueOptions& options) {
    return std::make_unique<SumsFirstEpilogue>(code, tensors, options, options.single_inputs ? 1 : 2);
}

}  // namespace cubesim
