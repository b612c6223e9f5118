// Fused blocks against their instructions one by one, on random programs.
#include <gtest/gtest.h>

#include <random>

#include "model/run/executor.hpp"
#include "model/run/fusion/fuser.hpp"
#include "model/units/units.hpp"

namespace cubesim {
namespace {

constexpr std::size_t source_region = 0;
constexpr std::size_t result_region = 1;
constexpr Bytes used_ub = 64 * kib;
constexpr Bytes results_of_a_block = 160 * kib;

/// Work on matrices in UB, unrolled in each of the ways that kernels have. Buffers are reused, and some overlap.
class RandomTiles {
public:
    explicit RandomTiles(unsigned seed) : random_(seed + 1) {}

    /// It may hold illegal instructions.
    std::vector<Instruction> block() {
        code_.clear();
        stored_ = 0;
        for (int tile = 0; tile < 4; ++tile) {
            rows_ = pick({1, 2, 5, 8, 12});
            lanes_ = pick({8, 16, 40, 64, 64, 128, 160, 256});
            below(3) == 0 ? add_loop() : add_chain();
        }
        return code_;
    }

    std::vector<Instruction> block_that_shows_ub() {
        const Bytes first = pick({0, 0, below(used_ub / kib) * kib});
        return {Copy{in_gm(result_region), in_ub(first), 1, first == 0 && below(2) == 0 ? used_ub : kib}};
    }

    /// Mostly floats of modest size, whichever way they are read.
    std::vector<std::uint16_t> values(Count count) {
        std::vector<std::uint16_t> all(count);
        for (std::uint16_t& value : all)
            value = below(50) == 0 ? below(0x10000) : 0x3E00 + below(0x600) + 0x8000 * below(2);
        return all;
    }

private:
    struct Tile {
        Bytes start = 0;
        DType dtype = DType::float32;
        Bytes pitch = 0;
        Bytes block_pitch = data_block_bytes;

        VectorOperand from(Count row, Elements lane) const {
            return {start + row * pitch + (block_pitch == 0 ? 0 : bytes_for(lane, dtype)), pitch, block_pitch};
        }
    };

    Count below(Count end) { return static_cast<Count>((random_() >> 4) % end); }
    template <class Value>
    Value one_of(std::initializer_list<Value> choices) {
        return std::data(choices)[below(std::ssize(choices))];
    }
    Count pick(std::initializer_list<Count> choices) { return one_of(choices); }

    Bytes buffer() { return below(4) * 13 * kib + (below(12) == 0 ? below(64) * data_block_bytes : 0); }
    Bytes small_buffer() { return 56 * kib + below(6) * kib; }
    Tile new_tile(DType dtype) {
        const Bytes pitch =
            round_up(bytes_for(lanes_, dtype), data_block_bytes) + (below(10) == 0 ? data_block_bytes : 0);
        return {buffer(), dtype, pitch};
    }

    void load(const Tile& tile, Count rows, Elements lanes) {
        const Bytes bytes = bytes_for(lanes, tile.dtype);
        const Address src = below(8) == 0
                                ? in_gm(result_region, std::max<Bytes>(0, stored_ - pick({bytes, rows * bytes})))
                                : in_gm(source_region, below(999) * 4);
        code_.emplace_back(Copy{in_ub(tile.start), src, rows, bytes, tile.pitch, bytes + pick({0, 64})});
    }

    void store(const Tile& tile) {
        const Bytes bytes = bytes_for(lanes_, tile.dtype);
        const Bytes pitch = bytes + pick({0, 0, 32});
        code_.emplace_back(Copy{in_gm(result_region, std::exchange(stored_, stored_ + rows_ * pitch)),
                                in_ub(tile.start), rows_, bytes, pitch, tile.pitch});
    }

    VectorOp random_work(DType dtype) {
        using enum DType;
        using enum VectorOpcode;
        VectorOp op{.opcode = cast, .to = dtype, .from = dtype};
        if (dtype == int32 && below(2) == 0) {
            op.to = float16;
        } else if (dtype == float32 && below(3) == 0) {
            op.to = one_of({float16, bfloat16, int16, int32});
            op.rounding = one_of({Rounding::even, Rounding::even, Rounding::floor});
        } else if (dtype == float16 && below(3) > 0) {
            op.to = one_of({float32, int8, uint8, int4});
        } else if (dtype == float32 || dtype == float16) {
            op.opcode = one_of({mul, mul, add, sub, div, max, muls, adds, abs, vcopy});
        } else {
            op.to = size_of(dtype) == 1 || dtype == int16 ? float16 : float32;
        }
        if (op.takes_scalar()) op.scalar = below(2) == 0 ? Scalar(Register::token) : Scalar(1.5F);
        return op;
    }

    void add_part(VectorOp op, const std::array<Tile, 3>& tiles, Count row, Count rows, Elements lane, Elements lanes) {
        op.dst = tiles[0].from(row, lane);
        op.a = tiles[1].from(row, lane);
        if (reads_b(op.opcode)) op.b = tiles[2].from(row, lane);
        op.repeats = rows;
        op.lanes = lanes;
        code_.emplace_back(op);
    }

    void add_unrolled(VectorOp op, std::array<Tile, 3> tiles) {
        const Elements most = lanes_per_repeat(op);
        const auto is_dense = [&](const Tile& tile) {
            return tile.pitch == bytes_for(lanes_, tile.dtype) && tile.block_pitch != 0;
        };
        if (below(4) > 0 && std::ranges::all_of(tiles, is_dense)) {
            if (below(3) > 0) return add_part(op, tiles, 0, 1, 0, rows_ * lanes_);
            op.count = rows_ * lanes_;
            for (Tile& tile : tiles) tile.pitch = bytes_for(most, tile.dtype);
            return add_part(op, tiles, 0, ceil_div(op.count, most), 0, most);
        }
        if (below(2) == 0) {
            for (Count row = 0; row < rows_; ++row) add_part(op, tiles, row, 1, 0, lanes_);
        } else {
            for (Elements lane = 0; lane < lanes_; lane += most)
                add_part(op, tiles, 0, rows_, lane, std::min(most, lanes_ - lane));
        }
    }

    /// Another matrix, which may come as bfloat16, one row for all, or a value for each row.
    Tile second_operand(const Tile& first) {
        if (first.dtype == DType::float32 && below(4) == 0) {
            const std::array tiles{new_tile(DType::float32), new_tile(DType::bfloat16)};
            if (below(3) > 0) load(tiles[1], rows_, lanes_);
            add_unrolled({.from = DType::bfloat16}, {tiles[0], tiles[1], tiles[1]});
            return tiles[0];
        }
        Tile tile = below(3) == 0 ? new_tile(first.dtype) : Tile{small_buffer(), first.dtype};
        if (below(3) == 0) return below(2) == 0 ? first : tile;
        if (tile.pitch > 0 || below(2) == 0) {
            load(tile, tile.pitch > 0 ? rows_ : 1, lanes_);
            return tile;
        }
        load(tile, 1, rows_);
        const Tile blocks{small_buffer(), tile.dtype, data_block_bytes, 0};
        code_.emplace_back(VectorOp{.opcode = VectorOpcode::brcb,
                                    .to = tile.dtype,
                                    .from = tile.dtype,
                                    .dst = {blocks.start, repeat_bytes},
                                    .a = {tile.start, 8 * size_of(tile.dtype)},
                                    .lanes = elements_in(repeat_bytes, tile.dtype),
                                    .repeats = 2});
        return blocks;
    }

    void add_distraction() {
        switch (below(24)) {
            case 0: code_.emplace_back(ScalarLoad{.dst = Register::token, .src = in_ub(buffer())}); break;
            case 1:
                code_.emplace_back(ScalarStore{.dst = in_ub(buffer() + 4 * below(99)), .src = Register::token});
                break;
            case 2: store(new_tile(DType::float32)); break;
            case 3: load(new_tile(DType::float16), 1 + below(rows_), lanes_); break;
            case 4:
                code_.emplace_back(VectorOp{.opcode = VectorOpcode::dup,
                                            .scalar = 2.0F,
                                            .dst = {buffer()},
                                            .lanes = 64,
                                            .mask = {0xF0F0F0F0F0F0F0F0}});
                break;
            case 5: code_.emplace_back(Barrier{Pipe::vector}); break;
            default: break;
        }
    }

    void add_chain() {
        Tile tile = new_tile(one_of({DType::int32, DType::float32, DType::float16, DType::bfloat16}));
        if (below(6) > 0) load(tile, rows_, lanes_);
        for (Count step = below(7); step >= 0; --step) {
            const VectorOp op = random_work(tile.dtype);
            const Tile b = reads_b(op.opcode) ? second_operand(tile) : tile;
            add_distraction();
            Tile dst = new_tile(op.to);
            if (below(3) == 0) dst.start = tile.start;
            add_unrolled(op, reads_b(op.opcode) && below(3) == 0 ? std::array{dst, b, tile} : std::array{dst, tile, b});
            tile = dst;
        }
        if (below(6) > 0) store(tile);
    }

    /// Each row goes through the same small buffers, and may be divided by its largest value.
    void add_loop() {
        std::vector<std::pair<VectorOp, std::array<Tile, 3>>> body;
        Tile tile = new_tile(one_of({DType::float32, DType::bfloat16}));
        load(tile, rows_, lanes_);
        for (Count step = 1 + below(5); step >= 0; --step) {
            VectorOp op = random_work(tile.dtype);
            Tile b{small_buffer(), tile.dtype};
            if (op.opcode == VectorOpcode::div && tile.dtype == DType::float32 && lanes_ <= vector_lanes) {
                const Tile largest{small_buffer()};
                body.push_back({{.opcode = VectorOpcode::reduce_max}, {largest, tile}});
                body.push_back({{.opcode = VectorOpcode::brcb, .lanes = vector_lanes}, {b, largest}});
                b.block_pitch = pick({0, 0, 0, data_block_bytes});
            }
            const Tile dst =
                step == 0 || below(6) == 0 ? new_tile(op.to) : Tile{small_buffer() + pick({0, 0, 0, 32}), op.to};
            body.push_back({op, {dst, tile, b}});
            tile = dst;
        }
        for (Count row = 0; row < rows_; ++row) {
            for (const auto& [op, tiles] : body) add_part(op, tiles, row, 1, 0, op.lanes > 0 ? op.lanes : lanes_);
        }
        store(tile);
    }

    std::minstd_rand random_;
    std::vector<Instruction> code_;
    Bytes stored_ = 0;
    Count rows_ = 0;
    Elements lanes_ = 0;
};

/// One vector core that fills UB, and then issues its blocks in turn. Each stores to a part of the results of its own.
struct RandomBlocks {
    static constexpr Count turns = 9;

    RandomBlocks(const Soc& soc, RandomTiles& tiles) {
        const CheckedProgram checked(soc, program);
        const CheckedStream rules = checked.open(program.launches.front(), 0, 0);
        const auto is_illegal = [&](const Instruction& instruction) {
            try {
                rules.check(instruction);
                return false;
            } catch (const ProgramError&) {
                return true;
            }
        };
        const std::array kinds{tiles.block(), tiles.block(), tiles.block_that_shows_ub()};
        blocks.push_back({Copy{in_ub(0), in_gm(source_region), 1, used_ub}});
        for (Count turn = 0; turn < turns; ++turn) {
            std::vector<Instruction>& block = blocks.emplace_back(kinds[turn % kinds.size()]);
            std::erase_if(block, is_illegal);
            for (Instruction& instruction : block) {
                if (Address* address = global_address(instruction))
                    address->offset += address->region == source_region ? turn * 4 : turn * results_of_a_block;
            }
        }
    }

    static Stream stream_of(std::span<const std::vector<Instruction>> blocks) {
        for (const std::vector<Instruction>& block : blocks) {
            Batch batch{block};
            co_yield batch;
        }
    }

    std::vector<std::vector<Instruction>> blocks;
    const Program program{{{"source", Role::activation, {1, 1, used_ub}},
                           {"results", Role::allocation, {1, 1, turns* results_of_a_block}}},
                          {{"main", 1, {CoreKind::vector}, [this](Count /*group*/, std::size_t /*member*/) {
                                return stream_of(blocks);
                            }}}};
};

TEST(Fusion, GivesTheBitsOfEachInstructionInTurn) {
    const Soc soc = load_soc("910B2");
    Count instructions = 0;
    Count steps = 0;
    for (unsigned seed = 0; seed < 300; ++seed) {
        RandomTiles tiles(seed);
        const RandomBlocks made(soc, tiles);
        std::vector<std::uint16_t> values = tiles.values(used_ub / 2);
        auto* source = reinterpret_cast<std::byte*>(values.data());
        const ValueOptions options{.overflow = static_cast<OverflowMode>(seed % 2),
                                   .host_isa = std::min(static_cast<HostIsa>(seed % 3), best_host_isa())};

        std::string plain(made.program.regions[result_region].bytes(), 0);
        ChipState chip{soc, {source, reinterpret_cast<std::byte*>(plain.data())}, options.overflow, HostIsa::portable};
        CoreState core(chip, CoreKind::vector);
        for (const std::vector<Instruction>& block : made.blocks) {
            for (const Instruction& each : block) std::visit([&](const auto& op) { execute(op, core); }, each);
        }

        for (const bool knows_all_blocks : {false, true}) {
            CheckedProgram checked(soc, made.program,
                                   [](auto /*instructions*/) { return std::make_shared<FusedBlock>(0); });
            if (knows_all_blocks) {
                ASSERT_GT(checked.keep_for_values(64 * mib), 0);
                FusedBlock::note_all_blocks(checked);
            }
            std::string fused(plain.size(), 0);
            execute_program(checked, {source, reinterpret_cast<std::byte*>(fused.data())}, options);
            ASSERT_TRUE(fused == plain) << "seed " << seed << (knows_all_blocks ? ", with all blocks known" : "");
        }
        instructions += std::ssize(made.blocks[1]);
        steps += std::ssize(fuse(made.blocks[1], {}));
    }
    EXPECT_LT(3 * steps, instructions);
}

}  // namespace
}  // namespace cubesim
