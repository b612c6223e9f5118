// Putting off loads and products, and holding an NZ weight as plain rows, must change nothing that an instruction can
// see.
#include <gtest/gtest.h>

#include <random>

#include "model/run/executor.hpp"
#include "model/run/repeated_program.hpp"
#include "model/units/units.hpp"

namespace cubesim {
namespace {

/// Code for one cube core, over three inputs of one shape. Whatever it computes goes to the output.
class RandomCode {
public:
    static constexpr std::size_t blocked = 0;
    static constexpr std::size_t rows = 1;
    static constexpr std::size_t activation = 2;
    static constexpr std::size_t out = 3;

    std::vector<std::byte> random_bytes(Bytes size) {
        std::vector<std::byte> bytes(size);
        for (std::byte& byte : bytes) byte = static_cast<std::byte>(random_() >> 8);
        return bytes;
    }

    MatrixShape shape;
    std::vector<Instruction> code;
    Bytes out_bytes = 0;

protected:
    static constexpr Bytes tile_bytes = 2 * fractal_bytes;

    explicit RandomCode(unsigned seed) : random_(seed + 1) {}

    Count below(Count end) { return static_cast<Count>((random_() >> 4) % end); }
    Count pick(std::initializer_list<Count> choices) { return std::data(choices)[below(std::ssize(choices))]; }

    void show_l1(Bytes l1, Bytes bytes) {
        code.emplace_back(Copy{in_gm(out, std::exchange(out_bytes, out_bytes + bytes)), in_l1(l1), 1, bytes});
    }
    void show_sums(Bytes c, Elements m, Elements n) {
        const Bytes place = std::exchange(out_bytes, out_bytes + round_up(m * n * sum_bytes, data_block_bytes));
        code.emplace_back(Fixpipe{in_gm(out, place), c, m, n, n * sum_bytes});
    }

private:
    std::minstd_rand random_;
};

/// Loads that overlap in a small part of L1, and readers of that part.
class CrowdedL1 : public RandomCode {
public:
    explicit CrowdedL1(unsigned seed) : RandomCode(seed) {
        shape = {2, pick({96, 100, 128}), pick({128, 150, 256})};
        code.emplace_back(Fill{0, crowded_bytes});
        for (int step = 0; step < 60; ++step) add_step();
        show_l1(0, crowded_bytes);
    }

private:
    static constexpr Bytes crowded_bytes = 64 * kib;

    Bytes place() { return below(10) * pick({4 * kib, 4 * kib, 4 * kib, kib, data_block_bytes}); }

    void add_step() {
        const Bytes l1 = place();
        const Count height = pick({32, 64, 96});
        const Count strips = 1 + below(4);
        const Count loaded = pick({height, height, 32, 1 + below(height)});
        const Bytes pitch = height * data_block_bytes;
        switch (below(8)) {
            case 0: code.emplace_back(Fill{l1, loaded * data_block_bytes}); break;
            case 1: show_l1(l1, pitch); break;
            case 2:
                code.emplace_back(Nd2Nz{l1, in_gm(pick({rows, rows, activation, blocked}), below(99)), loaded,
                                        strips * data_block_bytes - pick({0, 0, 5}), shape.row_bytes, height});
                break;
            default: load_strips(l1, strips, loaded, pitch);
        }
        if (below(3) > 0)
            multiply(pick({l1, l1, l1 + data_block_bytes * below(64), place()}), 1 + below(strips), pitch);
    }

    /// Now and then it takes no rectangle of the matrix.
    void load_strips(Bytes l1, Count strips, Count loaded, Bytes pitch) {
        const Bytes strip_bytes = shape.nz_height() * data_block_bytes;
        const Bytes src_pitch = strip_bytes + (below(30) == 0 ? data_block_bytes : 0);
        const Count all_strips = shape.bytes(Format::nz) / strip_bytes;
        const Bytes src = below(all_strips - strips + 1) * strip_bytes +
                          below(shape.nz_height() - loaded + 1) * data_block_bytes + (below(30) == 0 ? below(999) : 0);
        const Copy copy{in_l1(l1), in_gm(blocked, src), strips, loaded * data_block_bytes, pitch, src_pitch};
        if (source_of(copy).end() <= shape.bytes(Format::nz)) code.emplace_back(copy);
    }

    void multiply(Bytes l1, Count tiles, Bytes pitch) {
        const Elements n = tiles * data_block_bytes;
        code.emplace_back(Load2d{{Space::l0b, 0}, l1, tiles, pitch / tile_bytes, 1, 0, true});
        const Count height = pitch / data_block_bytes;
        const Count top = below(height - fractal_rows + 1);
        const Bytes depth = data_block_bytes * (1 + below(tiles));
        code.emplace_back(Load3d{0, l1, height, top, 0, round_down(height - top, fractal_rows), depth});
        // Each fractal of L0A stands for 16 rows of a product that is one fractal deep.
        const Elements m = std::min<Elements>(128, round_down(height - top, fractal_rows) * depth / data_block_bytes);
        code.emplace_back(Mmad{0, 0, 0, m, n, int8_depth});
        show_sums(0, m, n);
    }
};

/// Blocks of a product as kernels issue them, in every layout and type, with ragged edges. Now and then an operand is
/// left as it was, or partly overwritten, or the sums are read before they are complete.
class DisturbedProducts : public RandomCode {
public:
    explicit DisturbedProducts(unsigned seed) : RandomCode(seed), dtype_(below(3) == 0 ? DType::int4 : DType::int8) {
        shape = {1, pick({448, 448, 435}), pick({448, 448, 421})};
        if (below(4) == 0) code.emplace_back(Fill{0, 2 * operand_bytes});
        code.emplace_back(
            Nd2Nz{spare, in_gm(activation), fractal_rows, data_block_bytes, shape.row_bytes, fractal_rows});
        for (const Space space : {Space::l0a, Space::l0b}) code.emplace_back(Load2d{{space, 0}, spare, 128, 0});
        a_ = {Space::l0a, 0, random_region(), dtype_ == DType::int8 && below(3) == 0};
        b_ = {Space::l0b, operand_bytes, random_region(), below(2) == 0};
        m_ = pick({1, 2, 2, 7, 16, 16, 20, 48, 64});
        n_ = pick({16, 32, 40, 64, 64, 112, 128});
        for (int block = 0; block < 4; ++block) add_block(block % 2 * 32 * kib);
    }

private:
    static constexpr Bytes operand_bytes = 64 * kib;
    static constexpr Bytes spare = 2 * operand_bytes;

    struct Operand {
        Space space;
        Bytes l1;
        std::size_t region;
        bool transposed;
    };

    std::size_t random_region() { return pick({blocked, rows}); }
    Elements unit() const { return fractal_depth(dtype_); }

    void add_block(Bytes c) {
        const Elements step = unit() * pick({1, 2, 2});
        const Elements k = pick({shape.rows, shape.rows, 3 * step, 2 * step + 6, 99});
        const Count steps = ceil_div(k, step);
        const Count first_step = pick({0, below(steps)});
        const Elements top = pick({0, 0, 384});
        const Elements left = pick({0, 0, 64, 384});
        const bool has_bias = below(4) == 0;
        if (has_bias) code.emplace_back(LoadTable{Space::bias_table, spare, 512});
        for (Count i = 0; i < steps; ++i) {
            const Elements depth = (first_step + i) % steps * step;
            const Elements size = std::min(step, k - depth);
            if (below(40) > 0) load(a_, top, below(30) == 0 ? 1 : m_, depth, size);
            if (below(40) > 0) load(b_, left, n_, depth, size);
            if (below(20) == 0) disturb();
            const SumsFrom start = i > 0 ? SumsFrom::l0c : has_bias ? SumsFrom::bias_table : SumsFrom::zero;
            code.emplace_back(Mmad{.c = c, .m = m_, .n = n_, .k = size, .start = start, .operands = dtype_});
            if (i + 1 == steps || below(20) == 0) show_sums(c, m_, n_);
        }
    }

    void disturb() {
        const Operand& operand = below(2) == 0 ? a_ : b_;
        if (below(2) == 0) code.emplace_back(Fill{operand.l1 + below(64) * data_block_bytes, fractal_bytes});
        code.emplace_back(Load2d{{operand.space, below(4) * fractal_bytes}, operand.l1 + below(4) * fractal_bytes, 1});
    }

    void load(const Operand& operand, Elements line, Elements lines, Elements depth, Elements size) {
        const bool turns = operand.transposed;
        const Count top = turns ? depth : line;
        const Bytes left = bytes_for(turns ? line : depth, dtype_);
        const Count stored_rows = std::min(turns ? size : lines, shape.rows - top);
        const Bytes bytes = std::min(bytes_for(turns ? lines : size, dtype_), shape.row_bytes - left);
        const Count height = round_up(turns ? size : lines, turns ? unit() : fractal_rows);
        if (operand.region == blocked) {
            code.emplace_back(Copy{in_l1(operand.l1), in_gm(blocked, nz_offset(shape.nz_height(), top, left)),
                                   ceil_div(bytes, data_block_bytes),
                                   round_up(stored_rows, fractal_rows) * data_block_bytes, height * data_block_bytes,
                                   shape.nz_height() * data_block_bytes});
        } else {
            code.emplace_back(Nd2Nz{operand.l1, in_gm(rows, top * shape.row_bytes + left), stored_rows, bytes,
                                    shape.row_bytes, height});
        }
        load_l0(operand, ceil_div(lines, fractal_rows), ceil_div(size, unit()), height);
    }

    void load_l0(const Operand& operand, Fractals wide, Fractals deep, Count height) {
        const Space space = operand.space;
        const Bytes l1 = operand.l1;
        const bool turns = operand.transposed;
        const Fractals tile = unit() / fractal_rows;
        const Fractals strip = height / fractal_rows;
        const auto emit = [&](Fractals dst, Fractals src, Count repeat, Count stride, Fractals gap, Fractals pair_gap) {
            code.emplace_back(Load2d{{space, dst * fractal_bytes},
                                     l1 + src * fractal_bytes,
                                     repeat,
                                     stride,
                                     gap,
                                     pair_gap,
                                     turns,
                                     turns ? dtype_ : DType::int8});
        };
        if (space == Space::l0a && turns) {
            for (Count i = 0; i < ceil_div(wide, tile); ++i) emit(i * tile * deep, i * strip, deep, 1, 0, deep - 1);
        } else if (space == Space::l0a) {
            code.emplace_back(Load3d{0, l1, height, 0, 0, wide * fractal_rows, deep * data_block_bytes});
        } else if (turns) {
            for (Count i = 0; i < deep; ++i) emit(i * wide, i * tile, ceil_div(wide, tile), strip / tile, tile - 1, 0);
        } else {
            emit(0, 0, wide * deep, 1, 0, 0);
        }
    }

    DType dtype_;
    Operand a_{};
    Operand b_{};
    Elements m_ = 0;
    Elements n_ = 0;
};

template <class Code>
void expect_the_bits_of_plain_execution(unsigned seeds) {
    const Soc soc = load_soc("910B2");
    for (unsigned seed = 0; seed < seeds; ++seed) {
        Code made(seed);
        std::vector<std::byte> plain = made.random_bytes(made.shape.bytes(Format::nd));
        std::vector<std::byte> other = made.random_bytes(made.shape.bytes(Format::nd));
        store(other.data(), 0, std::array{INT32_MAX - 999, INT32_MIN + 999});  // as biases, these make sums saturate
        std::vector<std::byte> blocks(made.shape.bytes(Format::nz));
        nd_to_nz(made.shape, plain, blocks);

        std::vector<std::byte> eager(made.out_bytes);
        ChipState chip{soc, {blocks.data(), other.data(), other.data(), eager.data()}, {}, HostIsa::portable};
        CoreState core(chip, CoreKind::cube);
        core.fill({});
        for (const Instruction& each : made.code) std::visit([&](const auto& op) { execute(op, core); }, each);

        const Program program{{{"blocked", Role::weight, made.shape, Format::nz},
                               {"rows", Role::weight, made.shape},
                               {"activation", Role::activation, made.shape},
                               {"out", Role::output, {1, 1, made.out_bytes}}},
                              {{"main", 1, {CoreKind::cube}, [&](Count /*group*/, std::size_t /*member*/) {
                                    return stored_stream(made.code, nullptr);
                                }}}};
        RepeatedProgram repeated;
        const ValueOptions options{.host_isa = std::min(static_cast<HostIsa>(seed % 3), best_host_isa())};
        for (const bool as_rows : {false, true, false, true}) {  // the last two are replayed
            std::vector<std::byte> out(made.out_bytes);
            CoreState(chip, CoreKind::cube).fill({});  // the next core gets these buffers
            repeated.run(
                soc, [&] { return Program(program); },
                [&](const CheckedProgram& checked) {
                    execute_program(checked,
                                    {(as_rows ? plain : blocks).data(), other.data(), other.data(), out.data()},
                                    options, std::vector<std::size_t>(as_rows ? 1 : 0, RandomCode::blocked));
                });
            ASSERT_TRUE(out == eager) << "seed " << seed << (as_rows ? ", from plain rows" : ", from blocks");
        }
    }
}

TEST(DeferredLoads, GiveTheBitsOfEagerOnesFromBlocksAndFromPlainRows) {
    expect_the_bits_of_plain_execution<CrowdedL1>(90);
}

TEST(DeferredProducts, GiveTheBitsOfEachMmadInTurn) { expect_the_bits_of_plain_execution<DisturbedProducts>(150); }

}  // namespace
}  // namespace cubesim
