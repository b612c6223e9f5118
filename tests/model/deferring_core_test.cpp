// Putting off loads, and holding an NZ weight as plain rows, must change nothing that an instruction can see.
#include <gtest/gtest.h>

#include <random>

#include "model/run/executor.hpp"
#include "model/run/repeated_program.hpp"
#include "model/units/units.hpp"

namespace cubesim {
namespace {

/// Loads that overlap in a small part of L1, and readers of that part whose results all go to the output.
class CrowdedL1 {
public:
    static constexpr std::size_t blocked = 0;
    static constexpr std::size_t rows = 1;
    static constexpr std::size_t activation = 2;
    static constexpr std::size_t out = 3;

    explicit CrowdedL1(unsigned seed) : random_(seed), shape{2, pick({96, 100, 128}), pick({128, 150, 256})} {
        code.emplace_back(Fill{0, crowded_bytes});
        for (int step = 0; step < 60; ++step) add_step();
        show(0, crowded_bytes);
    }

    std::vector<std::byte> random_bytes(Bytes size) {
        std::vector<std::byte> bytes(size);
        for (std::byte& byte : bytes) byte = static_cast<std::byte>(random_());
        return bytes;
    }

private:
    static constexpr Bytes crowded_bytes = 64 * kib;
    static constexpr Bytes tile_bytes = 2 * fractal_bytes;

    Count below(Count end) { return static_cast<Count>(random_() % end); }
    Count pick(std::initializer_list<Count> choices) { return std::data(choices)[below(std::ssize(choices))]; }
    Bytes place() { return below(10) * pick({4 * kib, 4 * kib, 4 * kib, kib, data_block_bytes}); }

    void add_step() {
        const Bytes l1 = place();
        const Count height = pick({32, 64, 96});
        const Count strips = 1 + below(4);
        const Count loaded = pick({height, height, 32, 1 + below(height)});
        const Bytes pitch = height * data_block_bytes;
        switch (below(8)) {
            case 0: code.emplace_back(Fill{l1, loaded * data_block_bytes}); break;
            case 1: show(l1, pitch); break;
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
        const Bytes place_out = std::exchange(out_bytes, out_bytes + m * n * sum_bytes);
        code.emplace_back(Fixpipe{in_gm(out, place_out), 0, m, n, n * sum_bytes});
    }

    void show(Bytes l1, Bytes bytes) {
        code.emplace_back(Copy{in_gm(out, std::exchange(out_bytes, out_bytes + bytes)), in_l1(l1), 1, bytes});
    }

    std::mt19937 random_;

public:
    MatrixShape shape;
    std::vector<Instruction> code;
    Bytes out_bytes = 0;
};

TEST(DeferredLoads, GiveTheBitsOfEagerOnesFromBlocksAndFromPlainRows) {
    const Soc soc = load_soc("910B2");
    for (unsigned seed = 0; seed < 90; ++seed) {
        CrowdedL1 made(seed);
        std::vector<std::byte> plain = made.random_bytes(made.shape.bytes(Format::nd));
        std::vector<std::byte> other = made.random_bytes(made.shape.bytes(Format::nd));
        std::vector<std::byte> blocks(made.shape.bytes(Format::nz));
        nd_to_nz(made.shape, plain, blocks);

        std::vector<std::byte> eager(made.out_bytes);
        ChipState chip{soc, {blocks.data(), other.data(), other.data(), eager.data()}, {}, HostIsa::portable};
        CoreState core(chip, CoreKind::cube);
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
            repeated.run(
                soc, [&] { return Program(program); },
                [&](const CheckedProgram& checked) {
                    execute_program(checked,
                                    {(as_rows ? plain : blocks).data(), other.data(), other.data(), out.data()},
                                    options, std::vector<std::size_t>(as_rows ? 1 : 0, CrowdedL1::blocked));
                });
            ASSERT_TRUE(out == eager) << "seed " << seed << (as_rows ? ", from plain rows" : ", from blocks");
        }
    }
}

}  // namespace
}  // namespace cubesim
