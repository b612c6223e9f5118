#include "kernels/quant_matmul/schedule/epilogue.hpp"

namespace cubesim {
namespace {

constexpr Bytes result_bytes = 2;

}  // namespace

Epilogue::Epilogue(Assembler& code, const KernelSetup& setup, Count input_buffers, Count scale_buffers, Elements tokens)
    : code_(code),
      vector_(code),
      setup_(setup),
      problem_(setup.problem),
      sums_(code, {Pipe::mte2, Pipe::vector, "sums ready", "sums free"}, ub_, slice_bytes(sum_bytes), input_buffers),
      scales_(code, {Pipe::mte2, Pipe::vector, "scales ready", "scales free"}, ub_,
              problem_.per_channel ? row_bytes(size_of(problem_.x2_scale_dtype)) : 0, scale_buffers),
      tokens_(code, {Pipe::mte2, Pipe::vector, "token scales ready", "token scales free"}, ub_,
              problem_.per_token ? tokens * float_bytes : 0, scale_buffers),
      bias_(code, {Pipe::mte2, Pipe::vector, "bias ready", "bias free"}, ub_,
            problem_.float_bias() ? row_bytes(size_of(*problem_.bias_dtype)) : 0, input_buffers),
      results_(code, {Pipe::vector, Pipe::mte3, "results ready", "results free"}, ub_, slice_bytes(result_bytes), 2),
      floats_(ub_.take(slice_bytes(float_bytes))),
      wide_bias_(ub_.take(problem_.float_bias() ? row_bytes(float_bytes) : 0)) {
    if (!problem_.per_channel) code.emit(setup.per_tensor_scale());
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
    code_.emit(Copy{in_ub(buffer), setup_.scale_of(block.n.first), 1, block.n.size * size_of(problem_.x2_scale_dtype)});
    return buffer;
}

Bytes Epilogue::fetch_tokens(Span rows) {
    const Bytes buffer = tokens_.acquire();
    code_.emit(Copy{in_ub(buffer), setup_.token_scale_of(rows.first), 1, rows.size * float_bytes});
    return buffer;
}

Bytes Epilogue::fetch_bias(const Block& block) {
    const Bytes buffer = bias_.acquire();
    code_.emit(Copy{in_ub(buffer), setup_.bias_of(block.pass.batch, block.n.first), 1,
                    block.n.size * size_of(*problem_.bias_dtype)});
    return buffer;
}

Bytes Epilogue::widen_bias(const Block& block, Bytes bias) {
    if (problem_.bias_dtype == DType::float32) return bias;
    vector_.cast(wide_bias_, DType::float32, bias, *problem_.bias_dtype, block.n.size);
    vector_.barrier();
    return wide_bias_;
}

void Epilogue::store(const Block& block, Span rows, Bytes results) {
    results_.publish();
    code_.work(setup_.work().slice);
    code_.emit(Copy{setup_.out_of(block.pass.batch, rows.first, block.n.first), in_ub(results), rows.size,
                    block.n.size * result_bytes, setup_.out_pitch(),
                    round_up(block.n.size, fractal_rows) * result_bytes});
    results_.release();
}

}  // namespace cubesim
