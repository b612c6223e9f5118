// The cube, and the ways into and out of L0C.
#pragma once

#include "model/isa/instruction_rules.hpp"
#include "model/isa/syntax.hpp"

namespace cubesim {

constexpr Elements largest_mmad_side = 4095;

/// The L0C that an m x n block takes: whole fractals, in strips of 16 columns.
constexpr Bytes sums_bytes(Elements m, Elements n) {
    return round_up(m, fractal_rows) * round_up(n, fractal_rows) * sum_bytes;
}

enum class SumsFrom : std::uint8_t { zero, bias_table, l0c };

/// With the unit flag, each 512 bytes of L0C pass between cube and fixpipe without a SET or WAIT. The values are the
/// hardware's: `hold` waits for free units, and `hand_over` then also marks them full.
enum class UnitFlag : std::uint8_t { off = 0, hold = 2, hand_over = 3 };

struct Mmad {
    Bytes c = 0;
    Bytes a = 0;
    Bytes b = 0;
    Elements m = 0;
    Elements n = 0;
    Elements k = 0;
    SumsFrom start = SumsFrom::zero;
    UnitFlag unit_flag = UnitFlag::off;
    DType operands = DType::int8;  ///< of both a and b

    bool operator==(const Mmad&) const = default;
    static constexpr std::string_view mnemonic() { return "MMAD"; }
    static constexpr Pipe runs_on() { return Pipe::cube; }

    /// Of k, in fractals.
    constexpr Fractals depth() const { return ceil_div(bytes_for(k, operands), data_block_bytes); }

    constexpr void accesses(auto&& visit) const {
        visit({"a", Use::read, {Space::l0a, a}, ceil_div(m, fractal_rows) * depth() * fractal_bytes});
        visit({"b", Use::read, {Space::l0b, b}, ceil_div(n, fractal_rows) * depth() * fractal_bytes});
        if (start == SumsFrom::bias_table)
            visit({"n", Use::read, {Space::bias_table, 0}, round_up(n, fractal_rows) * sum_bytes});
        if (start == SumsFrom::l0c) visit({"c", Use::read, {Space::l0c, c}, sums_bytes(m, n)});
        visit({"c", Use::write, {Space::l0c, c}, sums_bytes(m, n)});
    }

    void check(const InstructionRules& rules) const {
        rules.range("m", m, 2,
                    largest_mmad_side);  // m = 1 would select the cube's vector mode, which has other layouts
        rules.range("n", n, 1, largest_mmad_side);
        rules.range("k", k, 1, largest_mmad_side);
        rules.require(operands == DType::int8, "operands", "are modelled only as int8");
        if (unit_flag != UnitFlag::off) rules.require(rules.chip.has_fixpipe, "unit_flag", only_on_a2);
    }

    void syntax(Syntax& text) {
        static constexpr auto starts = std::to_array<std::string_view>({"zero", "bias", "keep"});
        text.part("L0C:{} <- L0A:{}, L0B:{}, m{} n{} k{}, init {}",
                  {&c, &a, &b, &m, &n, &k, Syntax::one_of(start, starts)});
        if (!text.words(", unit flag 2", unit_flag, UnitFlag::hold))
            text.words(", unit flag 3", unit_flag, UnitFlag::hand_over);
    }
};

/// How sums leave L0C: as they are (int32), or through scale words.
struct Conversion {
    DType to = DType::int32;
    bool per_channel = false;  ///< a table has a word for each column; otherwise Register::scale has one for all

    bool operator==(const Conversion&) const = default;
    constexpr bool reads_register() const { return to != DType::int32 && !per_channel; }

    void check(const InstructionRules& rules) const {
        const bool scaled = to == DType::float16 || to == DType::int8;
        rules.require(scaled || (to == DType::int32 && !per_channel), "conversion", "must be raw, float16 or int8");
    }

    void syntax(Syntax& text) {
        static constexpr auto sources = std::to_array<std::string_view>({"scalar", "table"});
        if (!text.words("raw", to, DType::int32)) text.part("{} by {}", {&to, Syntax::one_of(per_channel, sources)});
    }
};

/// A2/A3: exactly m x n sums to rows in global memory. Its table is the fixpipe buffer.
struct Fixpipe {
    Address dst;
    Bytes src = 0;
    Elements m = 0;
    Elements n = 0;
    Bytes pitch = 0;
    Conversion conversion;
    bool unit_flag = false;
    bool atomic = false;  ///< adds int32 sums to those in global memory

    bool operator==(const Fixpipe&) const = default;
    static constexpr std::string_view mnemonic() { return "FIXPIPE"; }
    static constexpr Pipe runs_on() { return Pipe::fixpipe; }

    constexpr void accesses(auto&& visit) const {
        visit({"src", Use::read, {Space::l0c, src}, sums_bytes(m, n)});
        if (conversion.per_channel)
            visit({"n", Use::read, {Space::fixpipe_buffer, 0}, round_up(n, fractal_rows) * scale_word_bytes});
        visit(target_of(*this));
    }
    friend constexpr Access target_of(const Fixpipe& op) {
        const Bytes element = size_of(op.conversion.to);
        return {"dst", op.atomic ? Use::atomic_add : Use::write, op.dst, op.n * element, op.m, op.pitch, element};
    }

    void check(const InstructionRules& rules) const {
        rules.require(dst.space == Space::gm, "dst", "must be in GM");
        rules.range("m", m, 1, 8192);
        rules.range("n", n, 1, largest_mmad_side);
        conversion.check(rules);
        rules.require(!atomic || conversion.to == DType::int32, "atomic", "needs raw sums");
    }

    void syntax(Syntax& text) {
        text.part("{} <- L0C:{}, {} x {}, pitch {} B, ", {&dst, &src, &m, &n, &pitch});
        conversion.syntax(text);
        text.flag(", unit flag 3", unit_flag);
        text.flag(", atomic", atomic);
    }
};

/// 310P: fills every row of each fractal with the next 16 biases from UB.
struct BiasToL0c {
    Bytes dst = 0;
    Bytes src = 0;
    Fractals fractals = 0;
    Fractals gap = 0;

    bool operator==(const BiasToL0c&) const = default;
    static constexpr std::string_view mnemonic() { return "BIAS2C"; }
    static constexpr Pipe runs_on() { return Pipe::vector; }

    constexpr void accesses(auto&& visit) const {
        visit({"src", Use::read, in_ub(src), fractals * fractal_rows * sum_bytes});
        visit({"dst", Use::write, {Space::l0c, dst}, sum_fractal_bytes, fractals, (gap + 1) * sum_fractal_bytes});
    }

    void check(const InstructionRules& rules) const {
        rules.require(!rules.chip.has_bias_table, "BIAS2C", only_on_310p);
        rules.local("fractals", fractals, 1);
        rules.local("gap", gap);
    }

    void syntax(Syntax& text) { text.part("L0C:{} <- UB:{}, {} fractals, gap {}", {&dst, &src, &fractals, &gap}); }
};

/// 310P: whole strips of 16 columns into UB. As int8, one strip fills one half of each row of 32 bytes.
struct L0cToUb {
    Bytes dst = 0;
    Bytes src = 0;
    Count strips = 1;
    Count rows = 0;
    Conversion conversion;
    Bytes table = 0;  ///< in UB
    Count half = 0;

    bool operator==(const L0cToUb&) const = default;
    static constexpr std::string_view mnemonic() { return "C2UB"; }
    static constexpr Pipe runs_on() { return Pipe::vector; }

    constexpr Access scale_words() const {
        return {"table", Use::read, in_ub(table), strips * fractal_rows * scale_word_bytes};
    }
    constexpr Access results() const {
        const Bytes row_bytes = fractal_rows * size_of(conversion.to);
        return {"dst",       Use::write,    in_ub(dst + half * row_bytes),
                row_bytes,   strips * rows, round_up(row_bytes, data_block_bytes),
                fractal_rows};
    }
    constexpr void accesses(auto&& visit) const {
        visit({"src", Use::read, {Space::l0c, src}, sums_bytes(rows, strips * fractal_rows)});
        if (conversion.per_channel) visit(scale_words());
        visit(results());
    }

    void check(const InstructionRules& rules) const {
        rules.require(!rules.chip.has_fixpipe, "C2UB", only_on_310p);
        conversion.check(rules);
        const bool halves = conversion.to == DType::int8;
        rules.local("dst", dst);
        rules.multiple("dst", dst, data_block_bytes);
        rules.range("half", half, 0, halves ? 1 : 0);
        rules.range("strips", strips, 1, halves ? 1 : largest_mmad_side);
        rules.local("rows", rows, 1);
        rules.multiple("rows", rows, fractal_rows);
        if (!conversion.per_channel) return;
        rules.local("table", table);
        rules.apart(scale_words(), results());
    }

    void syntax(Syntax& text) {
        Bytes first = dst + half * fractal_rows;
        text.part("UB:{} <- L0C:{}, {} x {}, ", {&first, &src, &rows, Syntax::Multiple{&strips, fractal_rows}});
        half = first % data_block_bytes / fractal_rows;
        dst = first - half * fractal_rows;
        conversion.syntax(text);
        if (conversion.per_channel) text.part(" at UB:{}", {&table});
    }
};

}  // namespace cubesim
