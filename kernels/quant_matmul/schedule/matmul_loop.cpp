#include "kernels/quant_matmul/schedule/matmul_loop.hpp"

#include <algorithm>

#include "kernels/quant_matmul/tiling_rules.hpp"
#include "model/isa/footprint.hpp"

namespace cubesim {
namespace {

/// The library drains the cube after an MMAD of fewer result fractals than this.
constexpr Fractals pipelined_mmad_fractals = 10;

}  // namespace

L1Cache::L1Cache(Assembler& code, Operand operand, const Channel& channel, Allocator& l1, Bytes size, Count buffers)
    : code_(code), operand_(std::move(operand)), ring_(code, channel, l1, size, buffers) {}

void L1Cache::fetch(const Chunk& chunk) {
    if (held_) return;
    prefetch(chunk);
    held_ = std::exchange(on_its_way_, std::nullopt);
    code_.wait(held_->ready);
}

void L1Cache::prefetch(const Chunk& chunk) {
    if (on_its_way_) return;
    const Bytes l1 = ring_.acquire();
    operand_.copy_to_l1(code_, chunk, l1);
    on_its_way_ = {chunk, l1, ring_.announce()};
}

void L1Cache::release() {
    if (std::exchange(held_, std::nullopt)) ring_.release();
}

void L1Cache::release_unless(const Chunk& wanted) {
    if (held_ && held_->chunk != wanted) release();
}

MatmulLoop::MatmulLoop(Assembler& code, const KernelSetup& setup, Count core, Allocator& l1)
    : code_(code),
      setup_(setup),
      tiling_(setup.tiling),
      core_(core),
      unit_flag_(uses_unit_flag(tiling_.kernel)),
      a_(code, Operand::x1(setup), {Operand::x1(setup).filling_pipe(), Pipe::mte1, "L1 A ready", "L1 A free"}, l1,
         tiling_.a_tile_bytes(), tiling_.a_buffers()),
      b_(code, Operand::x2(setup), {Pipe::mte2, Pipe::mte1, "L1 B ready", "L1 B free"}, l1, tiling_.b_tile_bytes(),
         tiling_.b_buffers()),
      bias_(code, {Pipe::mte2, Pipe::mte1, "L1 bias ready", "L1 bias free"}, l1,
            l1_bias_bytes(setup.problem, setup.soc, tiling_), 1),
      l0_(code, setup.soc.is_310p() ? 2 : 3),
      sums_(code, {Pipe::cube, setup.soc.is_310p() ? Pipe::vector : Pipe::fixpipe, "L0C ready", "L0C free"}, l0c_,
            sums_bytes(tiling_.base_m, tiling_.base_n), accumulators_in_use(setup.soc, tiling_)) {}

Bytes MatmulLoop::multiply(const Block& block) {
    const Pass& pass = block.pass;
    const auto chunk_of = [&](const L1Cache& cache, Span lines, Count step, Elements depth) {
        const Elements chunk_depth = step * tiling_.base_k;
        return cache.operand().chunk(pass.batch, lines,
                                     pass.k.piece((depth - pass.k.first) / chunk_depth, chunk_depth));
    };
    const auto a_chunk = [&](Elements depth) { return chunk_of(a_, block.m_tile, tiling_.step_ka, depth); };
    const auto b_chunk = [&](Elements depth) { return chunk_of(b_, block.n_tile, tiling_.step_kb, depth); };

    // A chunk that spans k outlives its block, but not its pass. Only the per-token opt kernel keeps x1 even then.
    if (block.starts_pass() && (tiling_.kernel != Kernel::pertoken_opt || pass.place_in_row == 0)) a_.release();
    if (block.starts_pass()) b_.release();
    a_.release_unless(a_chunk(pass.k.first));
    b_.release_unless(b_chunk(pass.k.first));
    const Span next_n_tile{block.n_tile.end(), std::min(block.n_tile.size, pass.n.end() - block.n_tile.end())};
    const bool prefetches = tiling_.kernel == Kernel::cube_split_k && tiling_.b_buffers() == 2 &&
                            b_chunk(pass.k.first).k == pass.k && next_n_tile.size > 0;

    // A group is the depth of the shallower chunk. Cores start at different groups, so as to ask for different lines.
    const auto [shallow, deep] = std::minmax(tiling_.step_ka, tiling_.step_kb);
    const Elements group_depth = shallow * tiling_.base_k;
    const Count groups = pass.k.pieces(group_depth);
    const bool staggers = setup_.k_stagger && !setup_.soc.is_310p();
    const Count first_group = staggers ? core_ % pass.k.pieces(deep * tiling_.base_k) * (deep / shallow) : 0;

    const Bytes sums = sums_.acquire();
    SumsFrom start = SumsFrom::zero;
    for (Count turn = 0; turn < groups; ++turn) {
        const Span group = pass.k.piece((first_group + turn) % groups, group_depth);
        const Chunk a = a_chunk(group.first);
        const Chunk b = b_chunk(group.first);
        if (turn > 0) code_.work(setup_.work().chunk);
        a_.fetch(a);
        b_.fetch(b);
        if (prefetches) b_.prefetch({b.matrix, next_n_tile, pass.k});
        if (turn == 0 && setup_.problem.int32_bias() && pass.k.first == 0) {
            start = setup_.soc.is_310p() ? SumsFrom::l0c : SumsFrom::bias_table;
            setup_.soc.is_310p() ? start_sums_from_bias(block, sums) : load_bias_table(block);
        }
        for (Count step = 0, steps = group.pieces(tiling_.base_k); step < steps; ++step) {
            const bool last = turn + 1 == groups && step + 1 == steps;
            multiply_step(block, group.piece(step, tiling_.base_k), sums, std::exchange(start, SumsFrom::l0c), last);
        }
        if (a.k != pass.k && a.k.end() == group.end()) a_.release();
        if (b.k != pass.k && b.k.end() == group.end()) b_.release();
    }
    if (!unit_flag_) sums_.publish();
    return sums;
}

void MatmulLoop::multiply_step(const Block& block, Span k, Bytes sums, SumsFrom start, bool last) {
    const Bytes a = half_ * setup_.soc.l0a_bytes / 2;
    const Bytes b = half_ * setup_.soc.l0b_bytes / 2;
    l0_.acquire(half_);
    code_.work(setup_.work().step);
    a_.load_to_l0(block.m, k, a);
    b_.load_to_l0(block.n, k, b);
    l0_.publish(half_);

    const Elements m = block.m.size == 1 ? fractal_rows : block.m.size;  // keeps the cube out of its vector mode
    const UnitFlag unit_flag = !unit_flag_ ? UnitFlag::off : last ? UnitFlag::hand_over : UnitFlag::hold;
    code_.emit(Mmad{sums, a, b, m, block.n.size, k.size, start, unit_flag});
    if (m / fractal_rows * (block.n.size / fractal_rows) < pipelined_mmad_fractals) code_.barrier(Pipe::cube);
    l0_.release(half_);
    if (start == SumsFrom::bias_table) l0_.release(L0Buffers::bias_table);
    half_ = 1 - half_;
}

void MatmulLoop::load_bias_table(const Block& block) {
    const Bytes bytes = block.n.size * sum_bytes;
    const Bytes l1 = bias_.acquire();
    code_.emit(Nd2Nz{l1, setup_.bias_of(block.pass.batch, block.n.first), 1, bytes, bytes, 1});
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
    code_.emit(Copy{in_ub(0), setup_.bias_of(block.pass.batch, block.n.first), 1, block.n.size * sum_bytes});
    code_.sync(Pipe::mte2, Pipe::vector, "bias ready");
    for (Fractals row = 0; row < high; ++row) {
        code_.emit(BiasToL0c{sums + row * sum_fractal_bytes, 0, block.n.pieces(fractal_rows), high - 1});
    }
    code_.sync(Pipe::vector, Pipe::cube, "bias in L0C");
}

void MatmulLoop::release_sums() {
    if (!unit_flag_) sums_.release();
}

void MatmulLoop::drain() {
    a_.drain();
    b_.drain();
    bias_.drain();
    sums_.drain();
    if (unit_flag_) code_.sync(Pipe::fixpipe, Pipe::cube, "fixpipe drained");
}

}  // namespace cubesim
