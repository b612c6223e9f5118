// The 310P's ping-pong kernels. x1, x2 and the output are all NZ, and each chunk of k is loaded one turn ahead.
#include "kernels/quant_matmul/schedule/scalar_work.hpp"
#include "kernels/quant_matmul/schedule/streams.hpp"
#include "kernels/quant_matmul/schedule/walk.hpp"
#include "kernels/quant_matmul/tiling_rules.hpp"
#include "kernels/toolkit/kernel_stream.hpp"
#include "kernels/toolkit/matmul/write_out.hpp"
#include "kernels/toolkit/vector_code.hpp"
#include "model/isa/instruction.hpp"

namespace cubesim {
namespace {

class PingPongLoop {
public:
    explicit PingPongLoop(const KernelCore<KernelSetup>& on) : PingPongLoop(on.code, on.setup, on.core) {}
    PingPongLoop(Assembler& code, const KernelSetup& setup, Count core)
        : code_(code),
          blocks_(blocks_of(setup, core)),
          vector_(code),
          tensors_(setup.tensors),
          problem_(setup.problem),
          tiling_(setup.tiling),
          a_(code, {setup.soc, tensors_.x1}, "L1 A ready", "L1 A free", l1_, pp_buffer_bytes, 2),
          b_(code, {setup.soc, tensors_.x2}, "L1 B ready", "L1 B free", l1_, pp_buffer_bytes, 2),
          l0_(code, 2),
          sums_(code, {Pipe::cube, Pipe::vector, "L0C ready", "L0C free"}, l0c_, block_bytes_of(sum_bytes), 1),
          results_(code, {Pipe::vector, Pipe::mte3, "results ready", "results free"}, ub_, block_bytes_of(2), 1),
          bias_(code, {Pipe::mte2, Pipe::vector, "bias ready", "bias free"}, ub_, tiling_.base_n * sum_bytes, 1),
          scales_(code, {Pipe::mte2, Pipe::vector, "scales ready", "scales free"}, ub_,
                  tiling_.base_n * size_of(problem_.x2_scale_dtype) + tiling_.base_m * float_bytes, 1),
          floats_(ub_.take(problem_.per_token ? block_bytes_of(float_bytes) : 0)),
          token_rows_(ub_.take(tiling_.base_m * fractal_rows * float_bytes)) {
        if (!problem_.per_channel) code.emit(tensors_.per_tensor_scale());
    }

    Generator<Block>& begin() { return blocks_; }

    void run(const Block& block) {
        if (block.serial > 0) code_.work(library_work_of(tiling_.kernel).block);
        multiply(block);
        write(block);
    }

    void finish() {
        a_.drain();
        b_.drain();
        for (BufferRing* ring : {&sums_, &results_, &bias_, &scales_}) ring->drain();
        l0_.drain();
    }

private:
    Bytes block_bytes_of(Bytes element) const { return tiling_.base_m * tiling_.base_n * element; }

    void multiply(const Block& block) {
        const Span k = block.pass.k;
        const auto a_chunk = [&](Count index) { return x1_chunk(block.pass, block.m, k.piece(index, tiling_.base_k)); };
        const auto b_chunk = [&](Count index) { return x2_chunk(block.pass, block.n, k.piece(index, tiling_.base_k)); };
        a_.prefetch(a_chunk(0));
        b_.prefetch(b_chunk(0));
        std::optional<Bytes> bias;
        if (problem_.int32_bias()) {
            bias = bias_.acquire();
            code_.load_blocks(*bias, tensors_.bias_of(block), block.n.size * sum_bytes);
        }
        const std::optional<Flag> bias_ready = bias ? std::optional(bias_.announce()) : std::nullopt;

        const Elements side = round_up(std::max(block.m.size, block.n.size), fractal_rows);
        const Elements part_depth = round_down(l0_half_bytes / side, fractal_depth);
        for (Count index = 0; index < tiling_.k_loop; ++index) {
            a_.hold(a_chunk(index));
            b_.hold(b_chunk(index));
            if (index + 1 < tiling_.k_loop) {
                a_.prefetch(a_chunk(index + 1));
                b_.prefetch(b_chunk(index + 1));
            }
            const Span chunk = k.piece(index, tiling_.base_k);
            for (Count part = 0; part < chunk.pieces(part_depth); ++part) {
                const Span depths = chunk.piece(part, part_depth);
                load_part(block, chunk, depths, part % 2);
                if (depths.first == 0 && bias) start_from_bias(block, *bias, *bias_ready);
                multiply_part(block, depths, part % 2);
            }
        }
    }

    void load_part(const Block& block, Span chunk, Span depths, Count half) {
        const bool starts_chunk = depths.first == chunk.first;
        const bool ends_chunk = depths.end() == chunk.end();
        if (starts_chunk) a_.await();
        l0_.acquire(half);
        load_l0a(code_, half * l0_half_bytes, a_.window(block.m, depths), false);
        if (ends_chunk) a_.release();
        if (starts_chunk) b_.await();
        load_l0b(code_, half * l0_half_bytes, b_.window(block.n, depths));
        if (ends_chunk) b_.release();
        l0_.publish(half);
    }

    /// The per-token kernel waits for L0C, and drains the cube, after each MMAD and not before it.
    void multiply_part(const Block& block, Span depths, Count half) {
        const bool first = depths.first == 0;
        const bool from_zero = first && !problem_.int32_bias();
        const auto await_cube = [&] {
            if (first) sums_.acquire();
            code_.barrier(Pipe::cube);
        };
        if (!problem_.per_token) await_cube();
        code_.emit(Mmad{0, half * l0_half_bytes, half * l0_half_bytes, std::max<Elements>(block.m.size, 2),
                        block.n.size, depths.size, from_zero ? SumsFrom::zero : SumsFrom::l0c});
        if (problem_.per_token && from_zero && block.serial > 0) code_.assume_after(Pipe::vector);
        if (problem_.per_token) await_cube();
        l0_.release(half);
    }

    void start_from_bias(const Block& block, Bytes bias, const Flag& ready) {
        code_.wait(ready);
        const Fractals high = block.m.pieces(fractal_rows);
        for (Fractals fractal = 0; fractal < high * block.n.pieces(fractal_rows); ++fractal) {
            code_.emit(BiasToL0c{fractal * sum_fractal_bytes, bias + fractal / high * fractal_rows * sum_bytes, 1});
        }
        bias_.release();
        code_.sync(Pipe::vector, Pipe::cube, "bias in L0C");
    }

    void write(const Block& block) {
        code_.barrier(Pipe::mte2);
        const Bytes tokens = scales_.acquire();
        const Bytes scales = tokens + tiling_.base_m * float_bytes;
        if (problem_.per_channel)
            code_.load_blocks(scales, tensors_.scale_of(block), block.n.size * size_of(problem_.x2_scale_dtype));
        if (problem_.per_token) spread_token_scales(block, tokens);
        sums_.publish();
        const Bytes results = results_.acquire();
        scales_.publish();
        const Elements height = round_up(block.m.size, fractal_rows);
        if (problem_.per_token) {
            scale_in_float32(block, scales, results);
        } else if (problem_.out_dtype == DType::float16) {
            code_.emit(L0cToUb{results, 0, block.n.pieces(fractal_rows), height, tensors_.conversion(), scales});
        } else {
            convert_into_ub(code_, block, 0, tensors_.conversion(), results, scales);
        }
        scales_.release();
        if (block.m.size == 1 && problem_.out_dtype == DType::float16) zero_second_row(block, results);
        sums_.release();
        results_.publish();

        const MatrixShape out = problem_.out_shape();
        const Bytes element = size_of(problem_.out_dtype);
        const Address first = tensors_.out + (block.pass.matrices.out * out.matrix_bytes(Format::nz) +
                                              nz_offset(out.nz_height(), block.m.first, block.n.first * element));
        code_.emit(Copy{first, in_ub(results), ceil_div(block.n.size * element, block_bytes), height * block_bytes,
                        out.nz_height() * block_bytes, height * block_bytes});
        results_.release();
    }

    /// The 310P has no BRCB. Its stand-in passes each scale through the scalar unit into one block, and a move doubles
    /// those to the 16 lanes of a strip.
    void spread_token_scales(const Block& block, Bytes tokens) {
        constexpr Bytes row_bytes = fractal_rows * float_bytes;
        const Elements height = round_up(block.m.size, fractal_rows);
        code_.load_blocks(tokens, tensors_.token_scale_of(block.m.first), block.m.size * float_bytes);
        code_.sync(Pipe::mte2, Pipe::vector, "token scales ready");
        for (const Pipe pipe : {Pipe::mte2, Pipe::vector, Pipe::mte3}) code_.sync(pipe, Pipe::scalar, "UB settled");
        for (Elements row = 0; row < height; ++row)
            vector_.fill_through_register(token_rows_ + row * row_bytes, tokens + row * float_bytes, floats_per_block);
        code_.emit(
            Copy{in_ub(token_rows_ + block_bytes), in_ub(token_rows_), height, block_bytes, row_bytes, row_bytes});
    }

    /// A single row was multiplied as two.
    void zero_second_row(const Block& block, Bytes results) {
        for (Count strip = 0; strip < block.n.pieces(fractal_rows); ++strip) {
            const Bytes row = results + nz_offset(fractal_rows, 1, strip * block_bytes);
            code_.emit(VectorOp{.opcode = VectorOpcode::muls,
                                .to = DType::float16,
                                .from = DType::float16,
                                .dst = {row},
                                .a = {row},
                                .lanes = fractal_rows});
            if (strip == 0) code_.assume_after(Pipe::vector);
        }
    }

    /// The 310P's instructions take no count of elements, so a long cast is several of at most 255 repeats.
    void cast_by_repeats(Bytes dst, DType to, DType from, Elements count) {
        code_.emit(VectorOp{.opcode = VectorOpcode::cast,
                            .to = to,
                            .from = from,
                            .dst = {dst, vector_lanes * size_of(to)},
                            .a = {floats_, repeat_bytes},
                            .lanes = vector_lanes,
                            .repeats = count / vector_lanes});
    }

    /// (sum x channel scale) x token scale, a strip of 16 columns at a time.
    void scale_in_float32(const Block& block, Bytes scales, Bytes results) {
        const Elements height = round_up(block.m.size, fractal_rows);
        const Count strips = block.n.pieces(fractal_rows);
        const Elements per_strip = height * fractal_rows;
        convert_into_ub(code_, block, 0, {}, floats_, 0);
        vector_.barrier();
        cast_by_repeats(floats_, DType::float32, DType::int32, strips * per_strip);
        vector_.barrier();
        if (!problem_.per_channel) vector_.mul_by_scale(floats_, strips * per_strip);
        for (Count strip = 0; problem_.per_channel && strip < strips; ++strip) {
            const VectorOperand values{floats_ + strip * per_strip * float_bytes, fractal_rows * float_bytes};
            vector_.mul(values, values, {scales + strip * fractal_rows * float_bytes, 0}, fractal_rows, height);
        }
        vector_.barrier();
        for (Count strip = 0; strip < strips; ++strip) {
            const Bytes values = floats_ + strip * per_strip * float_bytes;
            vector_.mul(values, values, token_rows_, per_strip);
        }
        vector_.barrier();
        cast_by_repeats(results, DType::float16, DType::float32, strips * per_strip);
    }

    Assembler& code_;
    Generator<Block> blocks_;
    VectorCode vector_;
    const MatmulTensors& tensors_;
    const Problem& problem_;
    const Tiling& tiling_;
    Allocator l1_;
    Allocator l0c_;
    Allocator ub_;
    L1Cache a_;
    L1Cache b_;
    L0Buffers l0_;
    BufferRing sums_;
    BufferRing results_;
    BufferRing bias_;
    BufferRing scales_;  ///< token scales, then channel scales
    Bytes floats_;
    Bytes token_rows_;
};

}  // namespace

Stream pp_stream(const KernelSetup& setup, Count core) {
    return kernel_stream<PingPongLoop>(setup.soc.family, library_start_up(setup.tiling.kernel, setup.soc), setup, core,
                                       0);
}

}  // namespace cubesim
