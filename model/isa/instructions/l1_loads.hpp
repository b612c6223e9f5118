// Moving the cube's operands and tables out of L1.
#pragma once

#include "model/isa/instruction_rules.hpp"
#include "model/isa/instructions/cube.hpp"
#include "model/isa/syntax.hpp"
#include "model/numbers/nz_layout.hpp"

namespace cubesim {

/// Fractals from L1 to L0A or L0B. Each repeat may transpose a square tile: 16 x 16 floats into one fractal,
/// 32 x 32 int8 into a pair, or 64 x 64 int4 into four.
struct Load2d {
    Address dst;
    Bytes src = 0;
    Count repeat = 0;
    Count src_stride = 1;   ///< in repeats
    Fractals gap = 0;       ///< between the results of two repeats
    Fractals pair_gap = 0;  ///< between the fractals of one tile
    bool transpose = false;
    DType elements = DType::int8;  ///< matters only if it transposes

    bool operator==(const Load2d&) const = default;
    constexpr std::string_view mnemonic() const { return transpose ? "LOAD2DT" : "LOAD2D"; }
    static constexpr auto one_of_each_mnemonic() { return std::array{Load2d{}, Load2d{.transpose = true}}; }
    static constexpr Pipe runs_on() { return Pipe::mte1; }

    constexpr Fractals fractals_per_repeat() const { return transpose ? fractal_depth(elements) / fractal_rows : 1; }

    constexpr void accesses(auto&& visit) const {
        const Bytes unit = fractals_per_repeat() * fractal_bytes;
        const Bytes pitch = (gap + 1) * fractal_bytes;
        visit({"src", Use::read, in_l1(src), unit, repeat, src_stride * unit});
        for (Fractals part = 0; part < fractals_per_repeat(); ++part)
            visit({"dst", Use::write, dst + part * (pair_gap + 1) * fractal_bytes, fractal_bytes, repeat, pitch});
    }

    void check(const InstructionRules& rules) const {
        rules.require(dst.space == Space::l0a || dst.space == Space::l0b, "dst", "must be in L0A or L0B");
        rules.range("repeat", repeat, 1, max_repeats);
        rules.local("stride", src_stride);
        rules.local("gap", gap);
        if (!transpose) return;
        rules.require(rules.chip.has_transposing_load, "transpose", only_on_a2);
        rules.local("pair gap", pair_gap);
        check_cube_type("elements", elements, rules);
        rules.require(elements != DType::int4 || dst.space == Space::l0b, "dst", "must be in L0B, to transpose int4");
        for (Fractals part = 1; part < fractals_per_repeat(); ++part) {
            const Fractals apart = part * (pair_gap + 1);
            rules.require(apart >= repeat * (gap + 1) || apart % (gap + 1) != 0, "pair gap",
                          "puts a fractal where another repeat writes");
        }
    }

    void syntax(Syntax& text) {
        text.part("{} <- L1:{}, repeat {}, stride {}, gap {}", {&dst, &src, &repeat, &src_stride, &gap});
        text.optional(pair_gap != 0, ", pair gap {}", {&pair_gap});
        if (transpose) text.optional(elements != DType::int8, ", {}", {&elements});
    }
};

/// A window of NZ strips in L1 into L0A, where the fractals of a row follow one another. A window of 16-bit elements
/// may be transposed on the way, and into L0B it always is.
struct Load3d {
    Bytes dst = 0;
    Bytes src = 0;
    Count height = 0;
    Count first_row = 0;
    Bytes first_column = 0;
    Count rows = 0;
    Bytes columns = 0;
    Space space = Space::l0a;
    bool transpose = false;

    bool operator==(const Load3d&) const = default;
    static constexpr std::string_view mnemonic() { return "LOAD3D"; }
    static constexpr Pipe runs_on() { return Pipe::mte1; }
    constexpr bool transposes() const { return transpose || space == Space::l0b; }

    constexpr void accesses(auto&& visit) const {
        const Address window = in_l1(src + nz_offset(height, first_row, first_column));
        visit(
            {"src", Use::read, window, rows * data_block_bytes, columns / data_block_bytes, height * data_block_bytes});
        visit({"dst", Use::write, {space, dst}, rows * columns});
    }

    void check(const InstructionRules& rules) const {
        rules.require(space == Space::l0a || space == Space::l0b, "dst", "must be in L0A or L0B");
        if (transposes()) rules.require(rules.chip.has_cube_types, "transpose", only_on_a2);
        rules.local("src", src);
        rules.local("height", height, 1);
        rules.range("first row", first_row, 0, height - 1);
        rules.local("first column", first_column);
        rules.multiple("first column", first_column, data_block_bytes);
        // The last fractal of a strip may run on into the next strip.
        rules.range("rows", rows, 1, round_up(height - first_row, fractal_rows));
        rules.multiple("rows", rows, fractal_rows);
        rules.local("columns", columns, 1);
        rules.multiple("columns", columns, data_block_bytes);
    }

    void syntax(Syntax& text) {
        Address target{space, dst};
        text.part("{} <- L1:{}, {} x {} from ({}, {}), height {}",
                  {&target, &src, &rows, &columns, &first_row, &first_column, &height});
        space = target.space;
        dst = target.offset;
        text.flag(", transposed", transpose);
    }
};

/// From L1 to the bias table or the fixpipe buffer.
struct LoadTable {
    Space table = Space::bias_table;
    Bytes src = 0;
    Bytes bytes = 0;  ///< that it writes
    Bytes dst = 0;
    bool widens = false;  ///< float16 biases to float32

    constexpr bool holds_bias() const { return table == Space::bias_table; }
    bool operator==(const LoadTable&) const = default;
    constexpr std::string_view mnemonic() const { return holds_bias() ? "LOAD_BT" : "LOAD_FB"; }
    static constexpr auto one_of_each_mnemonic() { return std::array{LoadTable{}, LoadTable{Space::fixpipe_buffer}}; }
    constexpr Pipe runs_on() const { return holds_bias() ? Pipe::mte1 : Pipe::fixpipe; }

    constexpr void accesses(auto&& visit) const {
        visit({"src", Use::read, in_l1(src), widens ? bytes / 2 : bytes});
        visit({"bytes", Use::write, {table, dst}, bytes});
    }

    void check(const InstructionRules& rules) const {
        rules.require(rules.chip.has_bias_table, "table", only_on_a2);
        rules.require(holds_bias() || table == Space::fixpipe_buffer, "table", "must be BT or FB");
        rules.require(!widens || holds_bias(), "float16", "is widened only into BT");
        const Bytes unit = holds_bias() ? bias_table_unit : fixpipe_buffer_unit;
        rules.multiple("bytes", bytes, unit);
        rules.multiple("dst", dst, unit);
    }

    void syntax(Syntax& text) {
        text.part(holds_bias() ? "BT:{}" : "FB:{}", {&dst});
        text.part(" <- L1:{}, {} B", {&src, &bytes});
        text.flag(", from float16", widens);
    }
};

}  // namespace cubesim
