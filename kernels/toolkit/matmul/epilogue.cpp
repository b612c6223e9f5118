#include "kernels/toolkit/matmul/epilogue.hpp"

namespace cubesim {

void Epilogue::finish(const OutputBlock& block, Span rows, const TensorView& slot) {
    for (const Span slice : cut(rows, options_.slice_rows)) finish_slice(block, slice, slot);
}

void Epilogue::drain() {
    for (Queue* queue : {&sums_, &scales_, &tokens_, &bias_, &results_}) queue->drain();
}

TensorView Epilogue::fetch(Queue& queue, const TensorView& src) {
    TensorView buffer = queue.alloc(src.extent());
    core_.copy(buffer, src);
    return buffer;
}

TensorView Epilogue::fetch_sums(const OutputBlock& block, Span rows, const TensorView& slot, Elements width) {
    const TensorView src = slot.rows({rows.first - block.m.first, rows.size});
    TensorView sums = sums_.alloc().reshape({rows.size, width});
    core_.copy(sums.first(src.extent()), src, {.burst_per_row = true});
    return sums;
}

TensorView Epilogue::widen(const TensorView& room, const TensorView& vector) {
    if (vector.dtype == DType::float32) return vector;
    core_.cast(room.first(vector.extent()), vector);
    core_.barrier(Pipe::vector);
    return room.first(vector.extent());
}

void Epilogue::store(const OutputBlock& block, Span rows, const TensorView& results) {
    results_.publish();
    core_.work(options_.slice_work);
    core_.copy(tensors_.out_of(block, rows), results.columns({0, block.n.size}), {.burst_per_row = true});
    results_.free();
}

}  // namespace cubesim
