// The footprint, limits and text of a vector instruction, which all follow from its opcode's form.
#include "model/isa/instructions/vector.hpp"

#include <vector>

namespace cubesim {
namespace {

void check_vector_types(const VectorOp& op, const InstructionRules& rules) {
    const bool converts = op.form() == VectorForm::convert;
    rules.require(converts ? can_cast(op.from, op.to) : op.from == op.to && row_of(op.opcode).types.contains(op.to),
                  "types", "are not modelled for this opcode");
    rules.require(op.rounding == Rounding::even || (converts && cast_rounds(op.from, op.to)), "round",
                  "applies only to a CAST that has a choice");
    rules.require(op.rounding != Rounding::odd || (op.from == DType::float32 && op.to == DType::float16), "round odd",
                  "applies only from float32 to float16");
    rules.require(!op.scales || (op.from == DType::int32 && op.to == DType::float16), "times",
                  "applies only to a CAST from int32 to float16");
    if (!converts) return;
    const auto involves = [&](DType dtype) { return op.from == dtype || op.to == dtype; };
    if (involves(DType::bfloat16)) rules.require(rules.chip.has_bfloat16, "bfloat16", only_on_a2);
    if (involves(DType::int4)) {
        rules.require(rules.chip.has_int4, "int4", only_on_a2);
        rules.multiple("lanes", op.lanes | op.count, 2);
        const auto in_pairs = [](std::uint64_t bits) { return ((bits ^ bits >> 1) & 0x5555555555555555) == 0; };
        rules.require(in_pairs(op.mask.low) && in_pairs(op.mask.high), "mask",
                      "must take both int4 of a byte, or neither");
    }
    if (involves(DType::int64)) rules.require(rules.chip.has_int64_casts, "int64", only_on_a2);
    if (involves(DType::float32) && involves(DType::int16))
        rules.require(rules.chip.has_int16_float_casts, "a cast between float32 and int16", only_on_a2);
}

void check_reduction(const VectorOp& op, const InstructionRules& rules) {
    const VectorOpcodeRow& row = row_of(op.opcode);
    const bool is_total = op.reduce_to == ReduceTo::total;
    rules.require(op.reduce_to == ReduceTo::value ||
                      (row.form == VectorForm::reduce && row.over == ReduceOver::repeat && row.as_tree == is_total),
                  "results", "are an index only for REDUCE_MAX and REDUCE_MIN, and a total only for REDUCE_SUM");
    rules.require(!is_total || op.dst.pitch == 0, "dst", "of a total does not advance");
}

void check_mask_and_count(const VectorOp& op, const InstructionRules& rules) {
    rules.require(op.form() != VectorForm::spread, "BRCB", "takes no mask or count");
    rules.range("lanes", op.lanes, op.count > 0 ? lanes_per_repeat(op) : 1, lanes_per_repeat(op));
    if (op.count != 0) {
        rules.require(op.mask.is_full(), "mask", "does not go with a count");
        rules.range("count", op.count, (op.repeats - 1) * op.lanes + 1, op.repeats * op.lanes);
    } else {
        rules.require(op.mask.has(op.lanes - 1), "mask", "must take the last lane");
    }
}

void check_vector_operand(const VectorOp& op, const char* field, const VectorOperand& operand,
                          const InstructionRules& rules) {
    rules.local(field, operand.start);
    rules.range("pitch", operand.pitch, 0, op.repeats > 1 ? max_repeat_pitch(op.form()) : largest_local_size);
    rules.range("block pitch", operand.block_pitch, 0, max_block_pitch(op.form()));
    rules.multiple("block pitch", operand.block_pitch, data_block_bytes);
    // A copy's rows may be longer than a repeat, since the vendor's library issues it as a count of blocks.
    const bool long_rows = op.form() == VectorForm::copy && operand.block_pitch <= data_block_bytes;
    if (op.form() == VectorForm::reduce || (op.repeats > 1 && !long_rows))
        rules.range("lanes", op.lanes, 1, lanes_per_repeat(op));
    if (op.mask.is_full()) return;
    // The lanes that a mask takes start anywhere, but the operand does not.
    op.regular_accesses(field, &operand == &op.dst ? Use::write : Use::read, operand, [&](const Access& access) {
        rules.multiple(field, access.start.offset, access.alignment);
        if (access.rows > 1) rules.multiple("pitch", access.pitch, access.alignment);
    });
}

/// Each result replaces the lane that it came from.
bool works_in_place(const VectorOp& op, const VectorOperand& source) {
    return source.start == op.dst.start && source.block_pitch == op.dst.block_pitch &&
           (op.repeats == 1 || source.pitch == op.dst.pitch) && op.source_bytes() == op.result_bytes();
}

/// Results are narrower than their sources and start where those do, so they land only on lanes that have been read.
bool trails_source(const VectorOp& op, const VectorOperand& source) {
    return source.start == op.dst.start && source.block_pitch == data_block_bytes &&
           op.dst.block_pitch == data_block_bytes && (op.repeats == 1 || source.pitch >= op.dst.pitch) &&
           op.source_bytes() > op.result_bytes() && op.form() != VectorForm::spread;
}

/// No result lands on a lane of the source that comes after its own: as when a buffer's upper half is widened into all
/// of it, or rows are folded and closed up. Lanes of one size may share a repeat's bytes only if they coincide.
bool stays_behind(const VectorOp& op, const VectorOperand& source) {
    if (source.block_pitch != data_block_bytes || op.dst.block_pitch != data_block_bytes ||
        op.form() == VectorForm::spread || (op.repeats > 1 && source.pitch < op.source_bytes()))
        return false;
    const Count last = op.repeats - 1;
    if (op.source_bytes() == op.result_bytes()) {
        const auto is_clear = [&](Count repeat) {
            return lane_offset(source, repeat, 0) - lane_offset(op.dst, repeat, 0) >=
                   std::min(op.source_bytes(), repeat_bytes);
        };
        return (source.start == op.dst.start || is_clear(0)) && is_clear(std::min<Count>(1, last)) && is_clear(last);
    }
    const auto is_behind = [&](Count repeat, Elements lanes) {
        return op.dst.start + repeat * op.dst.pitch + op.result_bytes(lanes) <=
               source.start + repeat * source.pitch + bytes_for(lanes, op.from);
    };
    return is_behind(0, 1) && is_behind(0, op.lanes) && is_behind(last, 1) && is_behind(last, op.lanes_in(last));
}

/// The unit works on many lanes at once, so a result must not land on a lane that is still to be read, or on another.
void check_vector_overlaps(const VectorOp& op, const InstructionRules& rules) {
    const auto keep_apart = [&](const char* field, const VectorOperand& source) {
        if (works_in_place(op, source) || trails_source(op, source) || stays_behind(op, source)) return;
        if (op.reduce_to == ReduceTo::total) return;  // which is written last
        op.operand_accesses("dst", Use::write, op.dst, [&](const Access& written) {
            op.operand_accesses(field, Use::read, source, [&](const Access& read) { rules.apart(written, read); });
        });
    };
    if (reads_a(op.opcode)) keep_apart("a", op.a);
    if (reads_b(op.opcode)) keep_apart("b", op.b);

    const bool accumulates = reads_b(op.opcode) && (works_in_place(op, op.a) || works_in_place(op, op.b));
    rules.require(op.repeats == 1 || op.dst.pitch > 0 || accumulates || op.reduce_to == ReduceTo::total, "dst",
                  "must advance, unless it is also a source");
    rules.require(op.dst.block_pitch > 0, "dst", "needs a block pitch above 0");
    if (op.dst.block_pitch == data_block_bytes) return;
    rules.require(op.form() != VectorForm::reduce || op.result_bytes() <= size_of(op.to), "dst",
                  "takes no block pitch");
    std::vector<Access> blocks;
    op.operand_accesses("dst", Use::write, op.dst, [&](const Access& block) {
        for (const Access& earlier : blocks) rules.apart(block, earlier);
        blocks.push_back(block);
    });
}

/// One member of each operand that the opcode has, as in ", pitch 256 <- 512, 0".
bool per_operand_syntax(VectorOp& op, Syntax& text, bool wanted, std::string_view words,
                        Bytes VectorOperand::* member) {
    if (!text.optional(wanted, words, {&(op.dst.*member)})) return false;
    if (reads_a(op.opcode)) text.part(" <- {}", {&(op.a.*member)});
    if (reads_b(op.opcode)) text.part(", {}", {&(op.b.*member)});
    return true;
}

}  // namespace

std::vector<Access> VectorOp::irregular_accesses(const char* field, Use use, const VectorOperand& operand) const {
    std::vector<Access> all;
    if (count > 0) {
        const auto add = [&](const Access& access) { all.push_back(access); };
        VectorOp part = *this;
        part.repeats = count / lanes;
        if (part.repeats > 0) part.regular_accesses(field, use, operand, add);
        const VectorOperand rest{operand.start + part.repeats * operand.pitch, operand.pitch, operand.block_pitch};
        part.repeats = 1;
        part.lanes = count % lanes;
        if (part.lanes > 0) part.regular_accesses(field, use, rest, add);
        return all;
    }
    const auto end_of = [&](Elements lane) {
        return use == Use::read ? bytes_for(lane + 1, from) : result_bytes(lane + 1);
    };
    const Bytes size = end_of(0);
    for (Elements lane = 0; lane < lanes; ++lane) {
        if (!mask.has(lane)) continue;
        const Bytes first = lane_offset(operand, 0, end_of(lane) - size);
        if (!all.empty() && first >= all.back().start.offset && first <= all.back().start.offset + all.back().bytes) {
            all.back().bytes = std::max(all.back().bytes, first + size - all.back().start.offset);
        } else {
            all.push_back({field, use, in_ub(first), size, operand.pitch == 0 ? 1 : repeats, operand.pitch, 1});
        }
    }
    return all;
}

[[gnu::flatten]] void VectorOp::check(const InstructionRules& rules) const {
    check_vector_types(*this, rules);
    rules.range("repeats", repeats, 1, count > 0 ? largest_local_size : max_repeats);
    rules.local("lanes", lanes, 1);
    check_reduction(*this, rules);
    if (!is_regular()) check_mask_and_count(*this, rules);
    if (form() == VectorForm::spread) {
        rules.range("lanes", lanes, lanes_per_repeat(*this), lanes_per_repeat(*this));
        rules.require(a.block_pitch == data_block_bytes, "a", "is one block, and takes no block pitch");
    }
    if (takes_scalar()) rules.readable("scalar", scalar.source);
    if (reads_a(opcode)) check_vector_operand(*this, "a", a, rules);
    if (reads_b(opcode)) check_vector_operand(*this, "b", b, rules);
    check_vector_operand(*this, "dst", dst, rules);
    check_vector_overlaps(*this, rules);
}

void VectorOp::syntax(Syntax& text) {
    static constexpr auto results =
        std::to_array<std::string_view>({"value", "value and index", "index and value", "index", "total"});
    text.part("UB:{} <- ", {&dst.start});
    if (reads_a(opcode)) text.part("UB:{}, ", {&a.start});
    if (reads_b(opcode)) text.part("UB:{}, ", {&b.start});
    if (reads_scalar(opcode)) text.part("{}, ", {&scalar});
    if (form() == VectorForm::convert) text.part("{} to {}, ", {&from, &to});
    text.part("{} x {} lanes", {&repeats, &lanes});
    text.optional(count != 0, ", {} in all", {&count});
    text.optional(!mask.is_full(), ", mask {} {}", {&mask.high, &mask.low});
    if (form() != VectorForm::convert && text.optional(to != DType::float32, ", {}", {&to})) from = to;
    text.optional(rounding != Rounding::even, ", round {}", {Syntax::one_of(rounding, rounding_names)});
    scales = text.optional(scales, ", times {}", {&scalar});
    text.optional(reduce_to != ReduceTo::value, ", as {}", {Syntax::one_of(reduce_to, results)});

    if (!per_operand_syntax(*this, text, repeats != 1, ", pitch {}", &VectorOperand::pitch) && repeats > 1) {
        // Without pitches, repeats follow one another.
        dst.pitch = reduce_to == ReduceTo::total ? 0 : result_bytes();
        a.pitch = b.pitch = source_bytes();
    }
    const bool dense =
        dst.block_pitch == data_block_bytes && a.block_pitch == data_block_bytes && b.block_pitch == data_block_bytes;
    per_operand_syntax(*this, text, !dense, ", block pitch {}", &VectorOperand::block_pitch);
}

}  // namespace cubesim
