// The vector unit's instructions, whose operands all lie in UB.
#pragma once

#include <algorithm>
#include <vector>

#include "model/isa/instruction_rules.hpp"
#include "model/isa/syntax.hpp"
#include "model/isa/vector_opcodes.hpp"

namespace cubesim {

constexpr Bytes repeat_bytes = 256;
constexpr Count blocks_per_repeat = repeat_bytes / data_block_bytes;
constexpr Elements vector_lanes = repeat_bytes / float_bytes;
constexpr Elements floats_per_block = data_block_bytes / float_bytes;

struct VectorOperand {
    Bytes start = 0;
    Bytes pitch = 0;  ///< from one repeat to the next
    Bytes block_pitch =
        data_block_bytes;  ///< from one block of a repeat to the next; with 0, one block serves all lanes

    bool operator==(const VectorOperand&) const = default;
};

/// The lanes of each repeat that take part. The others are not read, and their results keep their bytes.
struct LaneMask {
    std::uint64_t low = ~std::uint64_t{0};  ///< lane 0 is its lowest bit
    std::uint64_t high = ~std::uint64_t{0};

    constexpr bool is_full() const { return (low & high) == ~std::uint64_t{0}; }
    constexpr bool has(Elements lane) const { return ((lane < 64 ? low : high) >> (lane & 63) & 1U) != 0; }
    /// One more than the last that it has among the first `lanes`.
    constexpr Elements end_within(Elements lanes) const {
        while (lanes > 0 && !has(lanes - 1)) --lanes;
        return lanes;
    }
    bool operator==(const LaneMask&) const = default;
};

/// What a reduction over whole repeats writes. An index is that of the first lane with the value, as an unsigned
/// integer of the lanes' size. `total` is one value for all repeats, whose results are taken in order.
enum class ReduceTo : std::uint8_t { value, value_index, index_value, index, total };

/// A repeat takes at most 256 bytes of each operand. A single one may have any number of lanes, and the hardware cuts
/// it up. Repeats run in order, so with a `dst` and `b` that do not advance, each sees the result of the one before.
struct VectorOp {
    VectorOpcode opcode = VectorOpcode::cast;
    DType to = DType::float32;
    DType from = DType::float32;  ///< the same as `to`, except in a CAST
    Rounding rounding = Rounding::even;
    ReduceTo reduce_to = ReduceTo::value;
    bool scales = false;  ///< a CAST from int32 to float16 multiplies by `scalar`
    Scalar scalar;        ///< rounded to the type of the results
    VectorOperand dst;
    VectorOperand a;
    VectorOperand b;
    Elements lanes = 0;
    Count repeats = 1;
    /// Above 0, the hardware counts off so many lanes in all, so the last repeat may be short and there may be over
    /// 255.
    Elements count = 0;
    LaneMask mask;

    constexpr VectorForm form() const { return row_of(opcode).form; }
    bool operator==(const VectorOp&) const = default;
    constexpr std::string_view mnemonic() const { return row_of(opcode).name; }
    static constexpr auto one_of_each_mnemonic() {
        std::array<VectorOp, vector_opcodes.size()> all;
        for (std::size_t row = 0; row < all.size(); ++row) all[row].opcode = static_cast<VectorOpcode>(row);
        return all;
    }
    static constexpr Pipe runs_on() { return Pipe::vector; }

    constexpr bool takes_scalar() const { return scales || reads_scalar(opcode); }
    /// All of its repeats take the same lanes, from the first on.
    constexpr bool is_regular() const { return count == 0 && mask.is_full(); }
    constexpr Elements lanes_in(Count repeat) const {
        return count > 0 ? std::min(lanes, count - repeat * lanes) : lanes;
    }

    /// So many lanes that follow one another make each result.
    constexpr Elements lanes_per_result() const {
        if (form() != VectorForm::reduce) return 1;
        if (row_of(opcode).over == ReduceOver::pair) return 2;
        return elements_in(row_of(opcode).over == ReduceOver::block ? data_block_bytes : repeat_bytes, from);
    }
    /// The bytes of the results of a repeat's first lanes.
    constexpr Bytes result_bytes(Elements first_lanes) const {
        if (form() != VectorForm::reduce) return bytes_for(first_lanes, to);
        const bool in_pairs = reduce_to == ReduceTo::value_index || reduce_to == ReduceTo::index_value;
        return bytes_for(ceil_div(first_lanes, lanes_per_result()) * (in_pairs ? 2 : 1), to);
    }
    /// The bytes that each repeat reads from `a` or `b`, and those that it writes.
    constexpr Bytes source_bytes() const {
        return bytes_for(form() == VectorForm::spread ? blocks_per_repeat : lanes, from);
    }
    constexpr Bytes result_bytes() const { return result_bytes(lanes); }

    constexpr void accesses(auto&& visit) const {
        if (reads_a(opcode)) operand_accesses("a", Use::read, a, visit);
        if (reads_b(opcode)) operand_accesses("b", Use::read, b, visit);
        operand_accesses("dst", Use::write, dst, visit);
    }

    constexpr void operand_accesses(const char* field, Use use, const VectorOperand& operand, auto&& visit) const {
        if (is_regular()) return regular_accesses(field, use, operand, visit);
        for (const Access& access : irregular_accesses(field, use, operand)) visit(access);
    }
    [[gnu::noinline]] std::vector<Access> irregular_accesses(const char* field, Use use,
                                                             const VectorOperand& operand) const;

    /// An operand whose blocks lie apart takes several accesses.
    constexpr void regular_accesses(const char* field, Use use, const VectorOperand& operand, auto&& visit) const {
        const Bytes bytes = use == Use::read ? source_bytes() : result_bytes();
        const Address start = in_ub(operand.start);
        const Count rows = operand.pitch == 0 ? 1 : repeats;
        if (use == Use::write && form() == VectorForm::reduce) {
            const Bytes alignment = std::min(result_bytes(elements_in(repeat_bytes, from)), data_block_bytes);
            return visit({field, use, start, bytes, rows, operand.pitch, alignment});
        }
        if (use == Use::read && form() == VectorForm::spread)
            return visit({field, use, start, bytes, rows, operand.pitch, bytes});
        if (operand.block_pitch == data_block_bytes) return visit({field, use, start, bytes, rows, operand.pitch});
        if (operand.block_pitch == 0)
            return visit({field, use, start, std::min(bytes, data_block_bytes), rows, operand.pitch});
        const Count together = rows == 1 ? bytes / data_block_bytes : 0;
        if (together > 0) visit({field, use, start, data_block_bytes, together, operand.block_pitch});
        for (Count block = together; block * data_block_bytes < bytes; ++block) {
            visit({field, use, start + block * operand.block_pitch,
                   std::min(data_block_bytes, bytes - block * data_block_bytes), rows, operand.pitch});
        }
    }

    void check(const InstructionRules& rules) const;
    void syntax(Syntax& text);
};

/// Where byte `index` of one repeat of a vector operand lies in UB.
constexpr Bytes lane_offset(const VectorOperand& operand, Count repeat, Bytes index) {
    return operand.start + repeat * operand.pitch + index / data_block_bytes * operand.block_pitch +
           index % data_block_bytes;
}

constexpr Elements lanes_per_repeat(const VectorOp& op) {
    return elements_in(repeat_bytes, row_of(op.from).bits > row_of(op.to).bits ? op.from : op.to);
}

/// The vendor's API counts pitches in blocks, in fields of 8 or 16 bits. A reduction, BRCB and VCOPY have wide fields,
/// and an instruction with two sources has room only for narrow ones.
constexpr Bytes narrow_pitch_limit = 255 * data_block_bytes;
constexpr Bytes wide_pitch_limit = 65535 * data_block_bytes;

constexpr Bytes max_repeat_pitch(VectorForm form) {
    const bool wide = form == VectorForm::reduce || form == VectorForm::spread || form == VectorForm::copy;
    return wide ? wide_pitch_limit : narrow_pitch_limit;
}
constexpr Bytes max_block_pitch(VectorForm form) {
    return form == VectorForm::binary ? narrow_pitch_limit : wide_pitch_limit;
}

/// How long the vector unit is busy with it, at the documented rate.
constexpr Cycles vector_cycles(const VectorOp& op) {
    return op.repeats * ceil_div(op.lanes, lanes_per_repeat(op)) * (vector_lanes / row_of(op.opcode).lanes_per_cycle);
}

/// Bytes at any two strides into rows. It serves to realign and to transpose.
struct Gather {
    struct Rows {
        Bytes start = 0;
        Bytes pitch = 0;

        bool operator==(const Rows&) const = default;
    };

    Rows dst;
    Rows src;
    Bytes src_column_stride = 1;
    Count rows = 0;
    Bytes columns = 0;

    bool operator==(const Gather&) const = default;
    static constexpr std::string_view mnemonic() { return "GATHER"; }
    static constexpr Pipe runs_on() { return Pipe::vector; }

    /// Everything from the first byte that it reads to the last.
    constexpr Access source() const {
        return {"src", Use::read, in_ub(src.start), (rows - 1) * src.pitch + (columns - 1) * src_column_stride + 1, 1,
                0,     1};
    }
    constexpr Access results() const { return {"dst", Use::write, in_ub(dst.start), columns, rows, dst.pitch, 1}; }
    constexpr void accesses(auto&& visit) const {
        visit(source());
        visit(results());
    }

    void check(const InstructionRules& rules) const {
        rules.local("rows", rows, 1);
        rules.local("columns", columns, 1);
        for (const Bytes stride : {src.pitch, src_column_stride, dst.pitch}) rules.local("strides", stride);
        rules.local("src", src.start);
        rules.local("dst", dst.start);
        rules.apart(source(), results());
    }

    void syntax(Syntax& text) {
        text.part("UB:{} <- UB:{}, {} x {} B, strides {} and {}, pitch {}",
                  {&dst.start, &src.start, &rows, &columns, &src.pitch, &src_column_stride, &dst.pitch});
    }
};

/// dst[i] is the element that lies offsets[i] bytes after `base`. What it reads depends on values, so it states the
/// bytes within which all of those elements lie. It may work in place, if no repeat reads an earlier one's results.
struct GatherAt {
    Bytes dst = 0;
    Bytes base = 0;
    Bytes offsets = 0;  ///< a uint32 for each lane
    Elements lanes = 0;
    DType dtype = DType::float32;
    Bytes first = 0;
    Bytes bytes = 0;

    bool operator==(const GatherAt&) const = default;
    static constexpr std::string_view mnemonic() { return "GATHER_AT"; }
    static constexpr Pipe runs_on() { return Pipe::vector; }

    constexpr Access source() const { return {"src", Use::read, in_ub(first), bytes, 1, 0, size_of(dtype)}; }
    constexpr Access results() const { return {"dst", Use::write, in_ub(dst), bytes_for(lanes, dtype)}; }
    constexpr void accesses(auto&& visit) const {
        visit(source());
        visit({"offsets", Use::read, in_ub(offsets), bytes_for(lanes, DType::uint32)});
        visit(results());
    }

    void check(const InstructionRules& rules) const {
        rules.require(row_of(VectorOpcode::vcopy).types.contains(dtype), "type", "must be of 16 or 32 bits");
        rules.local("lanes", lanes, 1);
        rules.local("bytes", bytes, size_of(dtype));
        for (const Bytes address : {dst, base, offsets, first}) rules.local("addresses", address);
    }

    void syntax(Syntax& text) {
        text.part("UB:{} <- UB:{}, offsets UB:{}, {} lanes, {}, within {} B from UB:{}",
                  {&dst, &base, &offsets, &lanes, &dtype, &bytes, &first});
    }
};

}  // namespace cubesim
