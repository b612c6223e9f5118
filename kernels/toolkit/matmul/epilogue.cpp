#include "kernels/toolkit/matmul/epilogue.hpp"

namespace cubesim {
namespace {

constexpr Bytes result_bytes = 2;

}  // namespace

Epilogue::Epilogue(Assembler& code, const MatmulTensors& tensors, const EpilogueOptions& options, const Queues& queues)
    : code_(code),
      vector_(code),
      tensors_(tensors),
      options_(options),
      sums_(code, {Pipe::mte2, Pipe::vector, "sums ready", "sums free"}, ub_, slice_bytes(sum_bytes), queues.inputs),
      scales_(code, {Pipe::mte2, Pipe::vector, "scales ready", "scales free"}, ub_,
              tensors_.per_channel ? row_bytes(size_of(tensors_.scale_dtype)) : 0, queues.scales),
      tokens_(code, {Pipe::mte2, Pipe::vector, "token scales ready", "token scales free"}, ub_,
              tensors_.per_token ? queues.token_rows * float_bytes : 0, queues.tokens),
      bias_(code, {Pipe::mte2, Pipe::vector, "bias ready", "bias free"}, ub_,
            tensors_.float_bias() ? row_bytes(size_of(*tensors_.bias_dtype)) : 0, queues.inputs,
            tensors_.bias_dtype == DType::float32 ? 1 : 0),
      results_(code, {Pipe::vector, Pipe::mte3, "results ready", "results free"}, ub_, slice_bytes(result_bytes), 2),
      floats_(ub_.take(slice_bytes(float_bytes))),
      wide_bias_(
          ub_.take(tensors_.float_bias() && tensors_.bias_dtype != DType::float32 ? row_bytes(float_bytes) : 0)) {
    if (!tensors_.per_channel) code.emit(tensors.per_tensor_scale());
}

void Epilogue::finish(const Block& block, Span rows, const Slot& slot) {
    for (Count slice = 0; slice < rows.pieces(options_.slice_rows); ++slice)
        finish_slice(block, rows.piece(slice, options_.slice_rows), slot);
}

void Epilogue::drain() {
    for (BufferRing* ring : {&sums_, &scales_, &tokens_, &bias_, &results_}) ring->drain();
}

Bytes Epilogue::fetch_sums(const Block& block, Span rows, const Slot& slot, Elements width) {
    const Bytes buffer = sums_.acquire();
    const Address first_row = slot.start + (rows.first - block.m.first) * slot.pitch;
    code_.emit(Copy{in_ub(buffer), first_row, rows.size, block.n.size * sum_bytes, width * sum_bytes, slot.pitch});
    return buffer;
}

Bytes Epilogue::fetch_scales(const Block& block) {
    const Bytes buffer = scales_.acquire();
    code_.emit(Copy{in_ub(buffer), tensors_.scale_of(block), 1, block.n.size * size_of(tensors_.scale_dtype)});
    return buffer;
}

Bytes Epilogue::fetch_tokens(Span rows) {
    const Bytes buffer = tokens_.acquire();
    code_.emit(Copy{in_ub(buffer), tensors_.token_scale_of(rows.first), 1, rows.size * float_bytes});
    return buffer;
}

Bytes Epilogue::fetch_bias(const Block& block) {
    const Bytes buffer = bias_.acquire();
    code_.emit(Copy{in_ub(buffer), tensors_.bias_of(block), 1, block.n.size * size_of(*tensors_.bias_dtype)});
    return buffer;
}

Bytes Epilogue::widen_bias(const Block& block, Bytes bias) {
    if (tensors_.bias_dtype == DType::float32) return bias;
    vector_.cast(wide_bias_, DType::float32, bias, *tensors_.bias_dtype, block.n.size);
    vector_.barrier();
    return wide_bias_;
}

void Epilogue::store(const Block& block, Span rows, Bytes results) {
    results_.publish();
    code_.work(options_.slice_work);
    code_.emit(Copy{tensors_.out_of(block.pass, rows.first, block.n.first), in_ub(results), rows.size,
                    block.n.size * result_bytes, tensors_.out_pitch(),
                    round_up(block.n.size, fractal_rows) * result_bytes});
    results_.release();
}

}  // namespace cubesim
