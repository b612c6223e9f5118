// The cube, and the ways into and out of L0C.
#pragma once

#include "model/isa/instruction_rules.hpp"
#include "model/isa/syntax.hpp"

namespace cubesim {

constexpr Elements largest_mmad_side = 4095;

// The tables are filled and addressed in pieces of these sizes.
constexpr Bytes bias_table_unit = 64;
constexpr Bytes fixpipe_buffer_unit = 128;

/// The L0C that an m x n block takes: whole fractals, in strips of 16 columns.
constexpr Bytes sums_bytes(Elements m, Elements n) {
    return round_up(m, fractal_rows) * round_up(n, fractal_rows) * sum_bytes;
}

constexpr Access sums_access(const char* field, Use use, Bytes start, Elements m, Elements n) {
    return {field, use, {Space::l0c, start}, sums_bytes(m, n)};
}

inline void check_cube_type(const char* field, DType dtype, const InstructionRules& rules) {
    if (dtype == DType::int8) return;
    rules.require(dtype == DType::int4 || dtype == DType::float16 || dtype == DType::bfloat16, field,
                  "must be int8, int4, float16 or bfloat16");
    rules.require(rules.chip.has_cube_types, field, "are modelled only as int8 on the 310P");
}

enum class SumsFrom : std::uint8_t { zero, bias_table, l0c };

/// With the unit flag, each 512 bytes of L0C pass between cube and fixpipe without a SET or WAIT. The values are the
/// hardware's: with `hold` an MMAD waits for free units and a FIXPIPE for full ones, and
/// `hand_over` then also passes them to the other side.
enum class UnitFlag : std::uint8_t { off = 0, hold = 2, hand_over = 3 };

inline void unit_flag_syntax(UnitFlag& flag, Syntax& text) {
    if (!text.words(", unit flag 2", flag, UnitFlag::hold)) text.words(", unit flag 3", flag, UnitFlag::hand_over);
}

/// Integers are summed as int32, and floats as float32.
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
    Bytes bias = 0;                ///< in the bias table

    bool operator==(const Mmad&) const = default;
    static constexpr std::string_view mnemonic() { return "MMAD"; }
    static constexpr Pipe runs_on() { return Pipe::cube; }

    /// Of k, in fractals.
    constexpr Fractals depth() const { return ceil_div(bytes_for(k, operands), data_block_bytes); }

    /// In its vector mode the cube reads a as k consecutive values, and not as fractals.
    constexpr bool is_vector_mode() const { return m == 1; }
    constexpr Bytes a_bytes() const {
        return is_vector_mode() ? bytes_for(k, operands) : ceil_div(m, fractal_rows) * depth() * fractal_bytes;
    }

    constexpr void accesses(auto&& visit) const {
        visit({"a", Use::read, {Space::l0a, a}, a_bytes()});
        visit({"b", Use::read, {Space::l0b, b}, ceil_div(n, fractal_rows) * depth() * fractal_bytes});
        if (start == SumsFrom::bias_table)
            visit({"bias", Use::read, {Space::bias_table, bias}, round_up(n, fractal_rows) * sum_bytes});
        if (start == SumsFrom::l0c) visit(sums_access("c", Use::read, c, m, n));
        visit(sums_access("c", Use::write, c, m, n));
    }

    void check(const InstructionRules& rules) const {
        rules.range("m", m, 1, largest_mmad_side);
        rules.range("n", n, 1, largest_mmad_side);
        rules.range("k", k, 1, largest_mmad_side);
        check_cube_type("operands", operands, rules);
        rules.multiple("bias", bias, bias_table_unit);
        if (unit_flag != UnitFlag::off) rules.require(rules.chip.has_fixpipe, "unit_flag", only_on_a2);
    }

    void syntax(Syntax& text) {
        static constexpr auto starts = std::to_array<std::string_view>({"zero", "bias", "keep"});
        text.part("L0C:{} <- L0A:{}, L0B:{}, m{} n{} k{}, init {}",
                  {&c, &a, &b, &m, &n, &k, Syntax::one_of(start, starts)});
        if (start == SumsFrom::bias_table) text.optional(bias != 0, " at BT:{}", {&bias});
        unit_flag_syntax(unit_flag, text);
        text.optional(operands != DType::int8, ", {}", {&operands});
    }
};

/// How sums leave L0C. Integers go as they are (int32), or through scale words. Floats are only rounded.
struct Conversion {
    DType to = DType::int32;
    bool per_channel = false;  ///< a table has a word for each column; otherwise Register::scale has one for all
    bool from_floats = false;

    bool operator==(const Conversion&) const = default;
    constexpr bool reads_register() const { return to != DType::int32 && !per_channel && !from_floats; }

    void check(const InstructionRules& rules) const {
        if (from_floats) {
            rules.require(rules.chip.has_cube_types, "a conversion of floats", only_on_a2);
            return rules.require(is_float(to) && !per_channel, "conversion", "of floats must give a float");
        }
        const bool scaled = to == DType::float16 || to == DType::int8;
        rules.require(scaled || (to == DType::int32 && !per_channel), "conversion", "must be raw, float16 or int8");
    }

    void syntax(Syntax& text) {
        static constexpr auto sources = std::to_array<std::string_view>({"scalar", "table"});
        from_floats = text.optional(from_floats, "float32 to {}", {&to});
        if (!from_floats && !text.words("raw", to, DType::int32))
            text.part("{} by {}", {&to, Syntax::one_of(per_channel, sources)});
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
    UnitFlag unit_flag = UnitFlag::off;
    bool atomic = false;   ///< adds the results to those in global memory
    bool relu = false;     ///< of each sum, before its conversion
    Count src_height = 0;  ///< the rows from one strip of L0C to the next; 0 stands for m, in whole fractals
    Bytes table = 0;

    bool operator==(const Fixpipe&) const = default;
    static constexpr std::string_view mnemonic() { return "FIXPIPE"; }
    static constexpr Pipe runs_on() { return Pipe::fixpipe; }

    constexpr Count height() const { return src_height == 0 ? round_up(m, fractal_rows) : src_height; }
    constexpr bool reads_whole_fractals() const {
        return src % sum_fractal_bytes == 0 && src_height % fractal_rows == 0;
    }

    constexpr void accesses(auto&& visit) const {
        visit(source_of(*this));
        if (conversion.per_channel)
            visit({"n", Use::read, {Space::fixpipe_buffer, table}, round_up(n, fractal_rows) * scale_word_bytes});
        visit(target_of(*this));
    }
    friend constexpr Access source_of(const Fixpipe& op) {
        if (op.src_height == 0) return sums_access("src", Use::read, op.src, op.m, op.n);
        constexpr Bytes row = fractal_rows * sum_bytes;
        const Count rows = op.reads_whole_fractals() ? round_up(op.m, fractal_rows) : op.m;
        return {"src", Use::read, {Space::l0c, op.src}, rows * row, ceil_div(op.n, fractal_rows), op.src_height * row,
                row};
    }
    friend constexpr Access target_of(const Fixpipe& op) {
        const Bytes element = size_of(op.conversion.to);
        return {"dst", op.atomic ? Use::atomic_add : Use::write, op.dst, op.n * element, op.m, op.pitch, element};
    }

    void check(const InstructionRules& rules) const {
        rules.require(dst.space == Space::gm, "dst", "must be in GM");
        rules.range("m", m, 1, 8192);
        rules.range("n", n, 1, largest_mmad_side);
        rules.range("height", src_height, 0, 65535);
        rules.multiple("table", table, fixpipe_buffer_unit);
        conversion.check(rules);
        if (unit_flag != UnitFlag::off)
            rules.require(reads_whole_fractals() && height() >= m, "unit flag", "needs strips of whole fractals");
    }

    void syntax(Syntax& text) {
        text.part("{} <- L0C:{}, {} x {}, ", {&dst, &src, &m, &n});
        text.optional(src_height != 0, "height {}, ", {&src_height});
        text.part("pitch {} B, ", {&pitch});
        conversion.syntax(text);
        if (conversion.per_channel) text.optional(table != 0, " at FB:{}", {&table});
        text.flag(", relu", relu);
        unit_flag_syntax(unit_flag, text);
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
