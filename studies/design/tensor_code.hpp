// The instructions for one operation on whole tensors. These functions refuse operands that do not go together, with a
// ProgramError. Whether the chip can execute the instructions is for the program's readers to check.
#pragma once

#include <optional>

#include "studies/design/builder.hpp"

namespace cubesim::design {

/// COPY, ND2NZ, C2UB, or the loads from L1 into L0A, L0B or a table, as the operands' places ask.
void emit_copy(CoreBuilder& core, const TensorView& dst, const TensorView& src, bool bypass_l2);

void emit_product(Assembler& code, const TensorView& c, const TensorView& a, const TensorView& b, SumsFrom start,
                  UnitFlag unit_flag);

/// `op` has the conversion's source and the flags.
void emit_fixpipe(CoreBuilder& core, Fixpipe op, const TensorView& dst, const TensorView& src);

/// `op` has the opcode, and its scalar or rounding. A source of one row, or a spread one, is broadcast.
void emit_lanewise(Assembler& code, VectorOp op, const TensorView& dst, const TensorView& a, const TensorView& b);

/// Fills the block in row i of `dst` with src[i], and returns `dst` as a spread view.
TensorView emit_spread(Assembler& code, VectorOpcode opcode, const TensorView& dst, const TensorView& src);

/// dst[i] is what the opcode makes of row i of `src`.
void emit_reduction(Assembler& code, VectorOpcode opcode, const TensorView& dst, const TensorView& src);

/// Unless `condition` holds, throws "RULE, but they are A and B".
void require_operands(bool condition, std::string_view rule, const TensorView& first, const TensorView& second);

}  // namespace cubesim::design
