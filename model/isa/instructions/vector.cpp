// The limits and the text of a vector instruction, which both follow from its opcode's form.
#include "model/isa/instructions/vector.hpp"

#include <vector>

namespace cubesim {
namespace {

void check_vector_types(const VectorOp& op, const InstructionRules& rules) {
    const bool converts = op.form() == VectorForm::convert;
    rules.require(converts ? can_cast(op.from, op.to) : op.from == op.to && row_of(op.opcode).types.contains(op.to),
                  "types", "are not modelled for this opcode");
    rules.require(op.rounding == Rounding::even || (converts && !is_float(op.to)), "round",
                  "applies only to a CAST to an integer");
    if (!converts) return;
    const auto involves = [&](DType dtype) { return op.from == dtype || op.to == dtype; };
    if (involves(DType::bfloat16)) rules.require(rules.chip.has_bfloat16, "bfloat16", only_on_a2);
    if (involves(DType::int4)) {
        rules.require(rules.chip.has_int4, "int4", only_on_a2);
        rules.multiple("lanes", op.lanes, 2);
    }
    if (involves(DType::float32) && involves(DType::int16))
        rules.require(rules.chip.has_int16_float_casts, "a cast between float32 and int16", only_on_a2);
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

/// The unit works on many lanes at once, so a result must not land on a lane that is still to be read, or on another.
void check_vector_overlaps(const VectorOp& op, const InstructionRules& rules) {
    const auto keep_apart = [&](const char* field, const VectorOperand& source) {
        if (works_in_place(op, source) || trails_source(op, source)) return;
        op.operand_accesses("dst", Use::write, op.dst, [&](const Access& written) {
            op.operand_accesses(field, Use::read, source, [&](const Access& read) { rules.apart(written, read); });
        });
    };
    if (reads_a(op.opcode)) keep_apart("a", op.a);
    if (reads_b(op.opcode)) keep_apart("b", op.b);

    const bool accumulates = reads_b(op.opcode) && (works_in_place(op, op.a) || works_in_place(op, op.b));
    rules.require(op.repeats == 1 || op.dst.pitch > 0 || accumulates, "dst",
                  "must advance, unless it is also a source");
    rules.require(op.dst.block_pitch > 0, "dst", "needs a block pitch above 0");
    if (op.dst.block_pitch == data_block_bytes) return;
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

[[gnu::flatten]] void VectorOp::check(const InstructionRules& rules) const {
    check_vector_types(*this, rules);
    rules.range("repeats", repeats, 1, max_repeats);
    rules.local("lanes", lanes, 1);
    if (form() == VectorForm::spread) {
        rules.range("lanes", lanes, lanes_per_repeat(*this), lanes_per_repeat(*this));
        rules.require(a.block_pitch == data_block_bytes, "a", "is one block, and takes no block pitch");
    }
    if (reads_scalar(opcode)) rules.readable("scalar", scalar.source);
    if (reads_a(opcode)) check_vector_operand(*this, "a", a, rules);
    if (reads_b(opcode)) check_vector_operand(*this, "b", b, rules);
    check_vector_operand(*this, "dst", dst, rules);
    check_vector_overlaps(*this, rules);
}

void VectorOp::syntax(Syntax& text) {
    static constexpr auto roundings = std::to_array<std::string_view>({"even", "away", "floor", "ceil", "trunc"});
    text.part("UB:{} <- ", {&dst.start});
    if (reads_a(opcode)) text.part("UB:{}, ", {&a.start});
    if (reads_b(opcode)) text.part("UB:{}, ", {&b.start});
    if (reads_scalar(opcode)) text.part("{}, ", {&scalar});
    if (form() == VectorForm::convert) text.part("{} to {}, ", {&from, &to});
    text.part("{} x {} lanes", {&repeats, &lanes});
    if (form() != VectorForm::convert && text.optional(to != DType::float32, ", {}", {&to})) from = to;
    text.optional(rounding != Rounding::even, ", round {}", {Syntax::one_of(rounding, roundings)});

    if (!per_operand_syntax(*this, text, repeats != 1, ", pitch {}", &VectorOperand::pitch) && repeats > 1) {
        // Without pitches, repeats follow one another.
        dst.pitch = result_bytes();
        a.pitch = b.pitch = source_bytes();
    }
    const bool dense =
        dst.block_pitch == data_block_bytes && a.block_pitch == data_block_bytes && b.block_pitch == data_block_bytes;
    per_operand_syntax(*this, text, !dense, ", block pitch {}", &VectorOperand::block_pitch);
}

}  // namespace cubesim
