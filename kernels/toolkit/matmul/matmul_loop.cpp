#include "kernels/toolkit/matmul/matmul_loop.hpp"

#include <algorithm>

namespace cubesim {

TensorView MatmulLoop::multiply(const OutputBlock& block) {
    const Span k = block.pass.k;
    if (block.serial > 0) core_.work(options_.work.block);
    release_stale_chunks(block);
    a_.restart_head(block.serial > 0);
    b_.restart_head(block.serial > 0);
    TensorView sums = sums_.alloc({block.m.size, block.n.size});

    // A group is as deep as the shallower of the two chunks.
    const Elements group_depth = std::min(shape_.a.deep, shape_.b.deep) * shape_.k;
    const Count groups = k.pieces(group_depth);
    const Count first = first_group(k);
    SumsFrom start = SumsFrom::zero;
    for (Count turn = 0; turn < groups; ++turn) {
        const Span group = k.piece((first + turn) % groups, group_depth);
        if (turn > 0) core_.work(options_.work.chunk);
        fetch_chunks(block, group);
        if (turn == 0) start = start_sums(block, sums);
        for (const Span step : cut(group, shape_.k)) {
            const bool last = turn + 1 == groups && step.end() == group.end();
            multiply_step(block, step, sums, std::exchange(start, SumsFrom::l0c), last);
        }
        release_spent_chunks(block, group);
    }
    sums_.publish();
    return sums;
}

/// A block has one only if it shares no chunk in L1 with another: it is a whole pass, or no chunk spans k.
Pattern MatmulLoop::pattern_of(const OutputBlock& block, const HandOff* hand_off) const {
    const Pass& pass = block.pass;
    const bool is_whole_pass = block.starts_pass() && block.ends_pass && !pass.keeps_x1;
    const bool has_own_chunks = block.m == block.m_tile && block.n == block.n_tile &&
                                pass.k.size > std::max(shape_.a.deep, shape_.b.deep) * shape_.k;
    return is_whole_pass || has_own_chunks ? tensors_.pattern_of(block, first_group(pass.k), hand_off) : Pattern{};
}

Span MatmulLoop::chunk_depths(const L1Blocks& tile, const Pass& pass, Elements depth) const {
    const Elements chunk_depth = tile.deep * shape_.k;
    return pass.k.piece((depth - pass.k.first) / chunk_depth, chunk_depth);
}

/// A chunk that spans k outlives its block, but not its pass.
void MatmulLoop::release_stale_chunks(const OutputBlock& block) {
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

void MatmulLoop::fetch_chunks(const OutputBlock& block, Span group) {
    const Pass& pass = block.pass;
    const Span b_depths = chunk_depths(shape_.b, pass, group.first);
    a_.fetch(x1_chunk(pass, block.m_tile, chunk_depths(shape_.a, pass, group.first)));
    b_.fetch(x2_chunk(pass, block.n_tile, b_depths));
    if (!options_.prefetches_x2 || shape_.b.buffers < 2 || b_depths != pass.k) return;
    const Span next_tile{block.n_tile.end(), std::min(block.n_tile.size, pass.n.end() - block.n_tile.end())};
    if (next_tile.size > 0) b_.prefetch(x2_chunk(pass, next_tile, pass.k));
}

void MatmulLoop::release_spent_chunks(const OutputBlock& block, Span group) {
    const auto is_spent = [&](const L1Blocks& tile) {
        const Span depths = chunk_depths(tile, block.pass, group.first);
        return depths != block.pass.k && depths.end() == group.end();
    };
    if (is_spent(shape_.a)) a_.release();
    if (is_spent(shape_.b)) b_.release();
}

/// The bias belongs to the pass that starts k.
SumsFrom MatmulLoop::start_sums(const OutputBlock& block, const TensorView& sums) {
    if (!tensors_.has_cube_bias() || block.pass.k.first > 0) return SumsFrom::zero;
    if (!core_.chip.has_bias_table) {
        start_sums_from_bias(block, sums);
        return SumsFrom::l0c;
    }
    load_bias_table(block);
    return SumsFrom::bias_table;
}

void MatmulLoop::multiply_step(const OutputBlock& block, Span k, const TensorView& sums, SumsFrom start, bool last) {
    const TensorView a = l0_.a(half_, {block.m.size, k.size});
    const TensorView b = l0_.b(half_, {k.size, block.n.size});
    l0_.alloc(half_);
    core_.work(options_.work.step);
    core_.load(a, a_.window(block.m, k));
    core_.load(b, b_.window(block.n, k).transpose());
    l0_.publish(half_);

    UnitFlag unit_flag = UnitFlag::off;
    if (options_.unit_flag) unit_flag = last ? UnitFlag::hand_over : UnitFlag::hold;
    core_.tile_mmad(sums, a, b, {start, unit_flag});
    l0_.free(half_);
    if (start == SumsFrom::bias_table) l0_.free(L0Buffers::bias_table);
    half_ = 1 - half_;
}

void MatmulLoop::load_bias_table(const OutputBlock& block) {
    const TensorView bias = bias_.alloc(round_up(block.n.size, fractal_rows));
    core_.nd2nz(bias, tensors_.bias_of(block));
    bias_.publish();
    l0_.alloc(L0Buffers::bias_table);
    core_.copy(TensorView::at({Space::bias_table}, {bias.dtype, bias.extent()}), bias);
    l0_.publish(L0Buffers::bias_table);
    bias_.free();
}

/// Without a bias table, the vector unit writes the bias into L0C, and every MMAD accumulates.
void MatmulLoop::start_sums_from_bias(const OutputBlock& block, const TensorView& sums) {
    const TensorView bias = ub_half(soc_, 0, DType::int32).first(block.n.size);
    core_.sync(Pipe::mte3, Pipe::mte2, "UB free for bias");
    core_.copy_blocks(bias, tensors_.bias_of(block));
    core_.sync(Pipe::mte2, Pipe::vector, "bias ready");
    core_.bias_to_sums(sums, bias);
    core_.sync(Pipe::vector, Pipe::cube, "bias in L0C");
}

void MatmulLoop::drain() {
    a_.drain();
    b_.drain();
    bias_.drain();
    sums_.drain();
    if (options_.unit_flag) core_.sync(Pipe::fixpipe, Pipe::cube, "fixpipe drained");
}

}  // namespace cubesim
