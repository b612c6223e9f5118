// The 310P's ping-pong kernels. x1, x2 and the output are all NZ, and each chunk of k is loaded one turn ahead.
#include "kernels/quant_matmul/schedule/scalar_work.hpp"
#include "kernels/quant_matmul/schedule/streams.hpp"
#include "kernels/quant_matmul/tiling_rules.hpp"
#include "kernels/toolkit/kernel_stream.hpp"
#include "kernels/toolkit/matmul/write_out.hpp"

namespace cubesim {
namespace {

struct PingPongKernel : KernelCore<KernelSetup> {
    const MatmulTensors& tensors = setup.tensors;
    const Tiling& tiling = setup.tiling;
    const Extent base{tiling.base_m, tiling.base_n};
    const Bytes scale_bytes = base.rows * float_bytes + base.columns * size_of(tensors.scale.dtype);

    L1Cache a1 = L1Cache::of_x1(core, setup.soc, tensors, pp_buffer_bytes, 2);
    L1Cache b1 = L1Cache::of_x2(core, setup.soc, tensors, pp_buffer_bytes, 2);
    L0Buffers l0{core, l0_half_bytes, l0_half_bytes};
    Queue sums_queue{core, position::l0c(core.chip), {"L0C ready", "L0C free"}, {DType::int32, base}};
    Queue results_queue{core, position::vecout, {"results ready", "results free"}, {DType::float16, base}};
    Queue bias_queue{core, position::vecin, {"bias ready", "bias free"}, {DType::int32, base.columns}};
    /// Token scales, then channel scales.
    Queue scales_queue{core, position::vecin, {"scales ready", "scales free"}, {DType::int8, scale_bytes}};
    const TensorView floats = core.ub(DType::float32, tensors.per_token() ? base : 0);
    const TensorView token_rows = core.ub(DType::float32, {base.rows, fractal_rows});

    Generator<OutputBlock> begin() {
        l0.begin();
        if (!tensors.per_channel) core.get_value(Register::scale, tensors.scale);
        return blocks_of(setup, group);
    }

    Pattern pattern(const OutputBlock& block) const { return tensors.pattern_of(block); }
    void run(const OutputBlock& block) {
        if (block.serial > 0) core.work(library_work_of(tiling.kernel).block);
        // A single row is multiplied as two, which keeps the cube out of its vector mode.
        const Extent extent{std::max<Elements>(block.m.size, 2), block.n.size};
        const TensorView sums = sums_queue.tile().as({DType::int32, extent});
        multiply(block, sums);
        write(block, sums);
    }

    void finish() {
        a1.drain();
        b1.drain();
        for (Queue* queue : {&sums_queue, &results_queue, &bias_queue, &scales_queue}) queue->drain();
        l0.drain();
    }

    void multiply(const OutputBlock& block, const TensorView& sums) {
        const Span k = block.pass.k;
        const auto a_chunk = [&](Count index) { return x1_chunk(block.pass, block.m, k.piece(index, tiling.base_k)); };
        const auto b_chunk = [&](Count index) { return x2_chunk(block.pass, block.n, k.piece(index, tiling.base_k)); };
        a1.prefetch(a_chunk(0));
        b1.prefetch(b_chunk(0));
        if (tensors.int32_bias()) {
            core.copy_blocks(bias_queue.alloc(block.n.size), tensors.bias_of(block));
            bias_queue.enque();
        }

        const Elements side = round_up(std::max(block.m.size, block.n.size), fractal_rows);
        const Elements part_depth = round_down(l0_half_bytes / side, int8_depth);
        for (Count index = 0; index < tiling.k_loop; ++index) {
            a1.hold(a_chunk(index));
            b1.hold(b_chunk(index));
            if (index + 1 < tiling.k_loop) {
                a1.prefetch(a_chunk(index + 1));
                b1.prefetch(b_chunk(index + 1));
            }
            const Span chunk = k.piece(index, tiling.base_k);
            for (Count part = 0; part < chunk.pieces(part_depth); ++part)
                multiply_part(block, sums, chunk, chunk.piece(part, part_depth), part % 2);
        }
    }

    void multiply_part(const OutputBlock& block, const TensorView& sums, Span chunk, Span depths, Count half) {
        const TensorView a = l0.a(half, {sums.rows(), depths.size});
        const TensorView b = l0.b(half, {depths.size, sums.columns()});
        const bool starts_chunk = depths.first == chunk.first;
        const bool ends_chunk = depths.end() == chunk.end();
        if (starts_chunk) a1.await();
        l0.alloc(half);
        core.load(a, a1.window(block.m, depths), false);
        if (ends_chunk) a1.release();
        if (starts_chunk) b1.await();
        core.load(b, b1.window(block.n, depths).transpose());
        if (ends_chunk) b1.release();
        l0.publish(half);

        // The per-token kernel waits for L0C, and drains the cube, after each MMAD and not before it.
        const bool first = depths.first == 0;
        const bool from_zero = first && !tensors.int32_bias();
        const auto await_cube = [&] {
            if (first) sums_queue.alloc();
            core.barrier(Pipe::cube);
        };
        if (first && !from_zero) start_from_bias(sums);
        if (!tensors.per_token()) await_cube();
        core.mmad(sums, a, b, {from_zero ? SumsFrom::zero : SumsFrom::l0c});
        if (tensors.per_token() && from_zero && block.serial > 0) core.assume_after(Pipe::vector);
        if (tensors.per_token()) await_cube();
        l0.free(half);
    }

    /// It takes an instruction for each fractal.
    void start_from_bias(const TensorView& sums) {
        const TensorView bias = bias_queue.deque();
        for (const Span columns : cut(sums.columns(), fractal_rows)) {
            for (const Span rows : cut(sums.rows(), fractal_rows))
                core.bias_to_sums(sums.slice(rows, columns).as({DType::int32, {rows.size, columns.size}}),
                                  bias.columns(columns));
        }
        bias_queue.free();
        core.sync(Pipe::vector, Pipe::cube, "bias in L0C");
    }

    void write(const OutputBlock& block, const TensorView& sums) {
        core.barrier(Pipe::mte2);
        const TensorView both_scales = scales_queue.alloc();
        std::optional<TensorView> scales;
        if (tensors.per_channel) {
            scales = both_scales.element(base.rows * float_bytes).as({tensors.scale.dtype, block.n.size});
            core.copy_blocks(*scales, tensors.scale_of(block));
        }
        if (tensors.per_token()) spread_token_scales(block, both_scales.as({DType::float32, block.m.size}));
        sums_queue.publish();
        const TensorView results = results_queue.alloc().as(tensors.out.dtype).as_nz({sums.height, block.n.size});
        scales_queue.publish();
        if (tensors.per_token()) {
            scale_in_float32(results, sums, scales);
        } else if (results.dtype == DType::float16) {
            core.sums_to_ub(results, sums, scales);
        } else {
            convert_into_ub(core, results, sums, tensors.has_scale_table() ? scales : std::nullopt);
        }
        scales_queue.free();
        if (block.m.size == 1 && results.dtype == DType::float16) zero_second_row(results);
        sums_queue.free();
        results_queue.publish();
        core.copy(tensors.out_of(block, {block.m.first, sums.height}), results);
        results_queue.free();
    }

    /// The 310P has no BRCB. Its stand-in passes each scale through the scalar unit into one block, and a move doubles
    /// those to the 16 lanes of a strip.
    void spread_token_scales(const OutputBlock& block, const TensorView& tokens) {
        const TensorView left = token_rows.first({round_up(block.m.size, fractal_rows), floats_per_block});
        core.copy_blocks(tokens, tensors.token_scale->columns(block.m));
        core.sync(Pipe::mte2, Pipe::vector, "token scales ready");
        for (const Pipe pipe : {Pipe::mte2, Pipe::vector, Pipe::mte3}) core.sync(pipe, Pipe::scalar, "UB settled");
        for (Elements row = 0; row < left.rows(); ++row) core.dup_through_register(left.row(row), tokens.element(row));
        core.copy(left.columns({floats_per_block, floats_per_block}), left);
    }

    void zero_second_row(const TensorView& results) {
        for (const Span strip : cut(results.columns(), fractal_rows)) {
            const TensorView row = results.slice({1, 1}, strip).reshape(fractal_rows);
            core.muls(row, row, 0.0F);
            if (strip.first == 0) core.assume_after(Pipe::vector);
        }
    }

    /// (sum x channel scale) x token scale. UB holds the block's strips of 16 columns one below another.
    void scale_in_float32(const TensorView& results, const TensorView& sums, const std::optional<TensorView>& scales) {
        const Count strips = ceil_div(sums.columns(), fractal_rows);
        const TensorView values = floats.reshape({strips * sums.height, fractal_rows});
        const auto strip = [&](Count index) { return values.rows({index * sums.height, sums.height}); };
        // The 310P's instructions take no count of elements, so a long cast is several of at most 255 repeats.
        const TensorView repeats = floats.reshape({values.rows() * fractal_rows / vector_lanes, vector_lanes});

        core.sums_to_ub(values.as(DType::int32), sums);
        core.barrier(Pipe::vector);
        core.cast(repeats, repeats.as(DType::int32), Rounding::even, By::repeats);
        core.barrier(Pipe::vector);
        if (!scales) core.muls(values, values, Register::scale);
        for (Count index = 0; scales && index < strips; ++index)
            core.mul(strip(index), strip(index), scales->columns({index * fractal_rows, fractal_rows}), By::repeats);
        core.barrier(Pipe::vector);
        for (Count index = 0; index < strips; ++index)
            core.mul(strip(index), strip(index), token_rows.rows({0, sums.height}));
        core.barrier(Pipe::vector);
        core.cast(results.reshape(repeats.extent()), repeats, Rounding::even, By::repeats);
    }
};

}  // namespace

Stream pp_stream(const KernelSetup& setup, Count group) {
    return kernel_stream<PingPongKernel>(setup.soc.family, library_start_up(setup.tiling.kernel, setup.soc), setup,
                                         group, 0);
}

}  // namespace cubesim
