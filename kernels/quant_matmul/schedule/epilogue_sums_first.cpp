// The epilogue built on the library's dequantiser. Scales and bias are fetched again for every slice.
#include "kernels/quant_matmul/schedule/epilogue.hpp"

namespace cubesim {
namespace {

/// Rows of floats in UB.
struct FloatRows {
    Bytes start;
    Elements width;

    Bytes row(Count index) const { return start + index * width * float_bytes; }
};

/// The per-token basic kernel copies its input queues by value for each slice, so only their first buffers are used.
bool rewinds_queues(const KernelSetup& setup) { return is_basic(setup.tiling.kernel) && setup.problem.per_token; }

class SumsFirstEpilogue final : public Epilogue {
public:
    SumsFirstEpilogue(Assembler& code, const KernelSetup& setup, Count buffers)
        : Epilogue(code, setup, buffers, buffers, setup.tiling.ub_calc_m),
          scale_row_(ub_.take(row_bytes(float_bytes))),
          dequantised_(ub_.take(problem_.per_token || problem_.float_bias() ? slice_bytes(float_bytes) : 0)),
          token_rows_(ub_.take(problem_.per_token ? slice_bytes(float_bytes) : 0)),
          token_blocks_(
              ub_.take(problem_.per_token ? round_up(setup.tiling.ub_calc_m, floats_per_block) * block_bytes : 0)) {}

    void finish(const Block& block, Span rows, const Slot& slot) override {
        const Elements height = setup_.tiling.ub_calc_m;
        for (Count slice = 0; slice < rows.pieces(height); ++slice)
            finish_slice(block, rows.piece(slice, height), slot);
    }

private:
    /// Rows of sums are whole blocks of int32, and rows of results whole blocks of 16-bit values. The first step that
    /// writes to a buffer of the second width goes row by row where the two differ.
    void finish_slice(const Block& block, Span rows, const Slot& slot) {
        const Elements narrow = round_up(block.n.size, floats_per_block);
        const Elements wide = round_up(block.n.size, fractal_rows);
        const bool late_results = rewinds_queues(setup_);

        Bytes results = late_results ? 0 : results_.acquire();
        const Bytes sums = fetch_sums(block, rows, slot, narrow);
        sums_.publish();
        const Bytes bias = problem_.float_bias() ? fetch_bias(block) : 0;
        const Bytes scales = problem_.per_channel ? fetch_scales(block) : 0;
        if (problem_.per_channel) {
            scales_.publish();
        } else if (!problem_.per_token) {
            bias_.publish();  // with a token scale, the flag for that covers the bias too
        }

        FloatRows values = dequantise(sums, scales, rows.size, narrow);
        if (problem_.per_token) values = scale_by_token(values, rows, wide);
        if (problem_.float_bias()) values = add_bias(block, values, bias, rows.size, wide);
        if (late_results) {
            sums_.release();
            results = results_.acquire();
        }
        if (problem_.per_token) vector_.barrier();
        for_rows(rows.size, values.width, wide, [&](Count row, Elements count) {
            vector_.cast(results + row * wide * size_of(problem_.out_dtype), problem_.out_dtype, values.row(row),
                         DType::float32, count);
        });
        vector_.barrier();
        if (!late_results) sums_.release();
        store(block, rows, results);
    }

    template <class Emit>
    static void for_rows(Count rows, Elements from_width, Elements to_width, Emit emit) {
        if (from_width == to_width) return emit(0, rows * from_width);
        for (Count row = 0; row < rows; ++row) emit(row, from_width);
    }

    void stage_scales(Bytes scales, Elements width) {
        if (!problem_.per_channel) {
            vector_.fill(scale_row_, Register::scale, width);
            vector_.barrier();
            vector_.add_zero(scale_row_, scale_row_, width);
        } else if (problem_.x2_scale_dtype == DType::float32) {
            vector_.add_zero(scale_row_, scales, width);
        } else {
            vector_.cast(scale_row_, DType::float32, scales, problem_.x2_scale_dtype, width);
        }
        vector_.barrier();
    }

    FloatRows dequantise(Bytes sums, Bytes scales, Count rows, Elements width) {
        stage_scales(scales, width);
        vector_.cast(floats_, DType::float32, sums, DType::int32, rows * width);
        vector_.barrier();
        for (Elements column = 0; column < width; column += vector_lanes) {
            const Elements lanes = std::min(vector_lanes, width - column);
            if (column > 0 && lanes < vector_lanes) vector_.barrier();
            const VectorOperand values{floats_ + column * float_bytes, width * float_bytes};
            vector_.mul(values, values, {scale_row_ + column * float_bytes, 0}, lanes, rows);
        }
        vector_.barrier();
        const bool goes_on_in_float32 = problem_.per_token || problem_.float_bias();
        if (goes_on_in_float32) {
            vector_.add_zero(dequantised_, floats_, rows * width);
            vector_.barrier();
        }
        if (problem_.per_channel) scales_.release();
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

    Bytes scale_row_;
    Bytes dequantised_;
    Bytes token_rows_;
    Bytes token_blocks_;
};

}  // namespace

std::unique_ptr<Epilogue> make_sums_first_epilogue(Assembler& code, const KernelSetup& setup) {
    return std::make_unique<SumsFirstEpilogue>(code, setup, rewinds_queues(setup) ? 1 : 2);
}

}  // namespace cubesim
