#include "kernels/toolkit/matmul/matmul_loop.hpp"

#include <algorithm>

#include "kernels/toolkit/matmul/mmad.hpp"

namespace cubesim {

MatmulLoop::MatmulLoop(Assembler& code, const Soc& soc, const MatmulTensors& tensors, const BlockShape& shape,
                       const LoopOptions& options, Allocator& l1)
    : code_(code),
      soc_(soc),
      tensors_(tensors),
      shape_(shape),
      options_(options),
      a_(code, {soc, tensors.x1}, "L1 A ready", "L1 A free", l1,
         x1_buffer_bytes(soc, shape.a.across * shape.m, shape.a.deep * shape.k), shape.a.buffers),
      b_(code, {soc, tensors.x2}, "L1 B ready", "L1 B free", l1, shape.b.across * shape.n * shape.b.deep * shape.k,
         shape.b.buffers),
      bias_(code, {Pipe::mte2, Pipe::mte1, "L1 bias ready", "L1 bias free"}, l1,
            tensors.int32_bias() && !soc.is_310p() ? shape.n * sum_bytes : 0, 1),
      l0_(code, soc.is_310p() ? 2 : 3),
      sums_(code, {Pipe::cube, soc.is_310p() ? Pipe::vector : Pipe::fixpipe, "L0C ready", "L0C free"}, l0c_,
            sums_bytes(shape.m, shape.n), options.unit_flag ? 1 : options.accumulators) {}

Bytes MatmulLoop::multiply(const Block& block) {
    const Span k = block.pass.k;
    if (block.serial > 0) code_.work(options_.work.block);
    release_stale_chunks(block);
    const Bytes sums = sums_.acquire();

    // A group is as deep as the shallower of the two chunks.
    const Elements group_depth = std::min(shape_.a.deep, shape_.b.deep) * shape_.k;
    const Count groups = k.pieces(group_depth);
    const Count first = first_group(k);
    SumsFrom start = SumsFrom::zero;
    for (Count turn = 0; turn < groups; ++turn) {
        const Span group = k.piece((first + turn) % groups, group_depth);
        if (turn > 0) code_.work(options_.work.chunk);
        fetch_chunks(block, group);
        if (turn == 0) start = start_sums(block, sums);
        for (Count step = 0, steps = group.pieces(shape_.k); step < steps; ++step) {
            const bool last = turn + 1 == groups && step + 1 == steps;
            multiply_step(block, group.piece(step, shape_.k), sums, std::exchange(start, SumsFrom::l0c), last);
        }
        release_spent_chunks(block, group);
    }
    if (!options_.unit_flag) sums_.publish();
    return sums;
}

Span MatmulLoop::chunk_depths(const L1Blocks& tile, const Pass& pass, Elements depth) const {
    const Elements chunk_depth = tile.deep * shape_.k;
    return pass.k.piece((depth - pass.k.first) / chunk_depth, chunk_depth);
}

/// A chunk that spans k outlives its block, but not its pass.
void MatmulLoop::release_stale_chunks(const Block& block) {
    const Pass& pass = block.pass;
    if (block.starts_pass() && !pass.keeps_x1) a_.release();
    if (block.starts_pass()) b_.release();
    a_.release_unless(x1_chunk(pass, block.m_tile, chunk_depths(shape_.a, pass, pass.k.first)));
    b_.release_unless(x2_chunk(pass, block.n_tile, chunk_depths(shape_.b, pass, pass.k.first)));
}

/// Cores start at different chunks of the deeper operand, so that they ask L2 for different lines.
Count MatmulLoop::first_group(Span k) const {
    const auto [shallow, deep] = std::minmax(shape_.a.deep, shape_.b.deep);
    return options_.stagger % k.pieces(deep * shape_.k) * (deep / shallow);
}

void MatmulLoop::fetch_chunks(const Block& block, Span group) {
    const Pass& pass = block.pass;
    const Span b_depths = chunk_depths(shape_.b, pass, group.first);
    a_.fetch(x1_chunk(pass, block.m_tile, chunk_depths(shape_.a, pass, group.first)));
    b_.fetch(x2_chunk(pass, block.n_tile, b_depths));
    if (!options_.prefetches_x2 || shape_.b.buffers < 2 || b_depths != pass.k) return;
    const Span next_tile{block.n_tile.end(), std::min(block.n_tile.size, pass.n.end() - block.n_tile.end())};
    if (next_tile.size > 0) b_.prefetch(x2_chunk(pass, next_tile, pass.k));
}

void MatmulLoop::release_spent_chunks(const Block& block, Span group) {
    const auto is_spent = [&](const L1Blocks& tile) {
        const Span depths = chunk_depths(tile, block.pass, group.first);
        return depths != block.pass.k && depths.end() == group.end();
    };
    if (is_spent(shape_.a)) a_.release();
    if (is_spent(shape_.b)) b_.release();
}

/// The bias belongs to the pass that starts k.
SumsFrom MatmulLoop::start_sums(const Block& block, Bytes sums) {
    if (!tensors_.int32_bias() || block.pass.k.first > 0) return SumsFrom::zero;
    if (soc_.is_310p()) {
        start_sums_from_bias(block, sums);
        return SumsFrom::l0c;
    }
    load_bias_table(block);
    return SumsFrom::bias_table;
}

void MatmulLoop::multiply_step(const Block& block, Span k, Bytes sums, SumsFrom start, bool last) {
    const Bytes a = half_ * soc_.l0a_bytes / 2;
    const Bytes b = half_ * soc_.l0b_bytes / 2;
    l0_.acquire(half_);
    code_.work(options_.work.step);
    load_l0a(code_, a, a_.window(block.m, k));
    load_l0b(code_, b, b_.window(block.n, k));
    l0_.publish(half_);

    UnitFlag unit_flag = UnitFlag::off;
    if (options_.unit_flag) unit_flag = last ? UnitFlag::hand_over : UnitFlag::hold;
    emit_mmad(code_, {sums, a, b, block.m.size, block.n.size, k.size, start, unit_flag});
    l0_.release(half_);
    if (start == SumsFrom::bias_table) l0_.release(L0Buffers::bias_table);
    half_ = 1 - half_;
}

void MatmulLoop::load_bias_table(const Block& block) {
    const Bytes bytes = block.n.size * sum_bytes;
    const Bytes l1 = bias_.acquire();
    code_.emit(Nd2Nz{l1, tensors_.bias_of(block), 1, bytes, bytes, 1});
    bias_.publish();
    l0_.acquire(L0Buffers::bias_table);
    code_.emit(LoadTable{Space::bias_table, l1, round_up(block.n.size, fractal_rows) * sum_bytes});
    l0_.publish(L0Buffers::bias_table);
    bias_.release();
}

/// The 310P has no bias table: the vector unit writes the bias into L0C, and every MMAD accumulates.
void MatmulLoop::start_sums_from_bias(const Block& block, Bytes sums) {
    const Fractals high = block.m.pieces(fractal_rows);
    code_.sync(Pipe::mte3, Pipe::mte2, "UB free for bias");
    code_.load_blocks(0, tensors_.bias_of(block), block.n.size * sum_bytes);
    code_.sync(Pipe::mte2, Pipe::vector, "bias ready");
    for (Fractals row = 0; row < high; ++row) {
        code_.emit(BiasToL0c{sums + row * sum_fractal_bytes, 0, block.n.pieces(fractal_rows), high - 1});
    }
    code_.sync(Pipe::vector, Pipe::cube, "bias in L0C");
}

void MatmulLoop::release_sums() {
    if (!options_.unit_flag) sums_.release();
}

void MatmulLoop::drain() {
    a_.drain();
    b_.drain();
    bias_.drain();
    sums_.drain();
    if (options_.unit_flag) code_.sync(Pipe::fixpipe, Pipe::cube, "fixpipe drained");
}

}  // namespace cubesim
