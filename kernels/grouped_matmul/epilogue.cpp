// Follows op_kernel/grouped_matmul_quant_mixcore.h of ops-transformer 9.1.0.
#include "kernels/grouped_matmul/epilogue.hpp"

#include <algorithm>

namespace cubesim {
namespace {

/// The library's dequantiser can round to bfloat16 itself. For anything else it hands over float32.
bool dequantiser_rounds(const MatmulTensors& tensors) {
    return tensors.out_dtype == DType::bfloat16 && !tensors.per_token;
}

}  // namespace

GroupedEpilogue::GroupedEpilogue(Assembler& code, const MatmulTensors& tensors, const EpilogueOptions& options,
                                 Count vector_core, Count vector_cores)
    : Epilogue(code, tensors, options, {.token_rows = options.slice_rows}),
      vector_core_(vector_core),
      vector_cores_(vector_cores),
      dequantiser_(code, tensors, ub_, options.block_n),
      dequantised_(ub_.take(dequantiser_rounds(tensors) ? 0 : slice_bytes(float_bytes))),
      token_blocks_(ub_.take(tensors.per_token ? options.slice_rows * block_bytes : 0)) {}

void GroupedEpilogue::prepare(const Block& block) {
    block_scales_ = fetch_scales(block);
    scales_.publish();
}

void GroupedEpilogue::finish(const Block& block, Span rows, const Slot& slot) {
    for (Count slice = vector_cores_ - 1 - vector_core_; slice < rows.pieces(options_.slice_rows);
         slice += vector_cores_)
        finish_slice(block, rows.piece(slice, options_.slice_rows), slot);
    scales_.release();
}

void GroupedEpilogue::finish_slice(const Block& block, Span rows, const Slot& slot) {
    const Elements width = round_up(block.n.size, fractal_rows);
    const Elements count = rows.size * width;
    const Bytes sums = fetch_sums(block, rows, slot, width);
    const Flag sums_ready = sums_.announce();
    if (tensors_.per_token) spread_token_scales(rows);
    code_.wait(sums_ready);
    const Bytes results = results_.acquire();

    dequantiser_.multiply(floats_, sums, block_scales_, rows.size, width);
    if (!dequantiser_rounds(tensors_)) {
        vector_.add_zero(dequantised_, floats_, count);
        vector_.barrier();
    }
    if (tensors_.per_token) multiply_by_token_scales(rows.size, width);
    const bool is_in_floats = dequantiser_rounds(tensors_) || tensors_.per_token;
    vector_.cast(results, tensors_.out_dtype, is_in_floats ? floats_ : dequantised_, DType::float32, count);
    vector_.barrier();
    sums_.release();
    store(block, rows, results);
}

void GroupedEpilogue::spread_token_scales(Span rows) {
    const Bytes tokens = fetch_tokens(rows);
    tokens_.publish();
    vector_.spread_over_blocks(token_blocks_, tokens, rows.size);
    tokens_.release();
}

/// Each repeat is a row, whose lanes all read that row's one block of scales.
void GroupedEpilogue::multiply_by_token_scales(Count rows, Elements width) {
    const Bytes pitch = width * float_bytes;
    for (Elements column = 0; column < width; column += vector_lanes) {
        const Bytes offset = column * float_bytes;
        vector_.mul({floats_ + offset, pitch}, {dequantised_ + offset, pitch}, {token_blocks_, block_bytes, 0},
                    std::min(vector_lanes, width - column), rows);
    }
    vector_.barrier();
}

}  // namespace cubesim
