#include "model/isa/legality.hpp"

#include "base/error.hpp"
#include "model/isa/footprint.hpp"
#include "model/isa/listing.hpp"

namespace cubesim {
namespace {

Bytes alignment_of(Space space) {
    switch (space) {
        case Space::gm: return 1;
        case Space::l0a:
        case Space::l0b: return fractal_bytes;
        case Space::l0c: return sum_fractal_bytes;
        default: return block_bytes;
    }
}

class InstructionCheck {
public:
    InstructionCheck(const Instruction& instruction, const Soc& soc, std::span<const Region> regions)
        : instruction_(instruction), soc_(soc), regions_(regions) {}

    template <class Op>
    void check(const Op& op, CoreKind core) const {
        require(has_pipe(core, pipe_of(op)), "pipe", "is not in this kind of core");
        check_fields(op);
        bool any_alignment = std::is_same_v<Op, Gather> || pipe_of(op) == Pipe::scalar;
        if constexpr (std::is_same_v<Op, VectorOp>) any_alignment = row_of(op.opcode).form == VectorForm::reduce;
        for_each_access(op, [&](const Access& access) { check_access(access, core, any_alignment); });
    }

private:
    [[noreturn]] void refuse(std::string_view field, std::string_view fault) const {
        throw ProgramError("illegal instruction {}: {} {}", describe(instruction_, regions_), field, fault);
    }
    void require(bool condition, const char* field, const char* fault) const {
        if (!condition) refuse(field, fault);
    }
    void require_range(const char* field, Count value, Count lowest, Count highest) const {
        if (value < lowest || value > highest) refuse(field, fmt::format("must be from {} to {}", lowest, highest));
    }
    void require_multiple(const char* field, Count value, Count unit) const {
        if ((value & (unit - 1)) != 0) refuse(field, fmt::format("must be a multiple of {}", unit));
    }
    void require_a2(const char* field) const { require(!soc_.is_310p(), field, "exists only on A2/A3"); }
    void require_310p(const char* field) const { require(soc_.is_310p(), field, "exists only on the 310P"); }

    void check_access(const Access& access, CoreKind core, bool any_alignment) const {
        const Space space = access.start.space;
        require(access.bytes > 0 && access.rows > 0 && access.pitch >= 0, access.field, "is empty");
        if (space == Space::gm) {
            require(access.start.region < regions_.size(), access.field, "is in no tensor");
            require(access.use == Use::read || !regions_[access.start.region].is_input(), access.field, "is an input");
        } else {
            require(has_buffer(core, space), access.field, "is in a buffer that this kind of core lacks");
        }
        if (!any_alignment) {
            require_multiple(access.field, access.start.offset, alignment_of(space));
            if (access.rows > 1) require_multiple("pitch", access.pitch, alignment_of(space));
        }
        const Bytes capacity = space == Space::gm ? regions_[access.start.region].bytes() : capacity_of(space, soc_);
        if (access.start.offset < 0 || access.end() > capacity) {
            refuse(access.field,
                   fmt::format("reaches byte {} of {}, which has {}", access.end(), name_of(space), capacity));
        }
    }

    void check_fields(const Copy& op) const {
        const Space from = op.src.space;
        const Space to = op.dst.space;
        const auto staged = [](Space space) { return space == Space::l1 || space == Space::ub; };
        require(from == Space::gm || staged(from), "src", "must be in GM, L1 or UB");
        require(to == Space::gm ? staged(from) : staged(to) && from != Space::l1, "dst", "cannot be reached from src");
        if (from == Space::ub && to == Space::l1) require_310p("a path from UB to L1");
        require(!op.atomic || to == Space::gm, "atomic", "needs a dst in GM");
        require_range("bursts", op.bursts, 1, most_bursts);
        // The vendor rounds a single burst up and runs past the end of its tensor. The model stops at the end.
        if (op.bursts == 1 || is_byte_exact(op, soc_.family)) return;
        require_multiple("bytes", op.bytes, block_bytes);
        require_range("src_pitch", op.src_pitch, op.bytes, op.bytes + longest_copy_gap);
        require_range("dst_pitch", op.dst_pitch, op.bytes, op.bytes + longest_copy_gap);
    }

    void check_fields(const Nd2Nz& op) const {
        require_a2("ND2NZ");
        require(op.src.space == Space::gm, "src", "must be in GM");
        require_range("height", op.height, 1, 16384);
        require_range("rows", op.rows, 1, op.height);
        require_range("row_bytes", op.row_bytes, 1, longest_nd2nz_pitch);
        if (op.rows > 1) require_range("pitch", op.pitch, 1, longest_nd2nz_pitch);
    }

    void check_fields(const Fill& op) const { require_multiple("bytes", op.bytes, block_bytes); }

    void check_fields(const Load2d& op) const {
        require(op.dst.space == Space::l0a || op.dst.space == Space::l0b, "dst", "must be in L0A or L0B");
        require_range("repeat", op.repeat, 1, most_repeats);
        if (op.transpose) require_a2("transpose");
    }

    void check_fields(const Load3d& op) const {
        require_multiple("rows", op.rows, fractal_rows);
        require_multiple("columns", op.columns, block_bytes);
    }

    void check_fields(const LoadTable& op) const {
        require_a2("table");
        require(op.table == Space::bias_table || op.table == Space::fixpipe_buffer, "table", "must be BT or FB");
        require_multiple("bytes", op.bytes, op.table == Space::bias_table ? 64 : 128);
    }

    void check_fields(const Mmad& op) const {
        require_range("m", op.m, 2, 4095);  // m = 1 would select the cube's vector mode, which has other layouts
        require_range("n", op.n, 1, 4095);
        require_range("k", op.k, 1, 4095);
        if (op.unit_flag != UnitFlag::off) require_a2("unit_flag");
    }

    void check_conversion(const Conversion& conversion) const {
        const bool scaled = conversion.to == DType::float16 || conversion.to == DType::int8;
        require(scaled || (conversion.to == DType::int32 && !conversion.per_channel), "conversion",
                "must be raw, float16 or int8");
    }

    void check_fields(const Fixpipe& op) const {
        require(op.dst.space == Space::gm, "dst", "must be in GM");
        require_range("m", op.m, 1, 8192);
        require_range("n", op.n, 1, 4095);
        check_conversion(op.conversion);
        require(!op.atomic || op.conversion.to == DType::int32, "atomic", "needs raw sums");
    }

    void check_fields(const BiasToL0c&) const { require_310p("BIAS2C"); }

    void check_fields(const L0cToUb& op) const {
        require_310p("C2UB");
        require_multiple("rows", op.rows, fractal_rows);
        check_conversion(op.conversion);
        require_range("half", op.half, 0, op.conversion.to == DType::int8 ? 1 : 0);
        if (op.conversion.to == DType::int8) require_range("strips", op.strips, 1, 1);
    }

    void check_fields(const VectorOp& op) const {
        require_range("repeats", op.repeats, 1, most_repeats);
        const VectorOpcodeRow& row = row_of(op.opcode);
        const bool one_repeat = row.form == VectorForm::reduce || (op.repeats > 1 && row.form != VectorForm::copy);
        if (one_repeat) require_range("lanes", op.lanes, 1, lanes_per_repeat(op));
        if (row.form == VectorForm::spread)
            require_range("lanes", op.lanes, lanes_per_repeat(op), lanes_per_repeat(op));
        require(
            row.form == VectorForm::convert ? can_cast(op.from, op.to) : op.from == op.to && row.types.contains(op.to),
            "types", "are not modelled for this opcode");
    }

    void check_fields(const ScalarStore& op) const { require(is_float(op.dtype), "type", "must be a float"); }
    void check_fields(const ScalarOp& op) const { require(op.dst != Register::zero, "dst", "cannot be written"); }

    void check_fields(const Gather& op) const {
        require(op.src.pitch >= 0 && op.src_column_stride >= 0, "strides", "must not be negative");
    }

    void check_fields(const ScalarLoad& op) const { require(op.dst != Register::zero, "dst", "cannot be written"); }

    void check_fields(const Flag& flag) const {
        require_range("id", flag.id, 0, flags_per_pipe_pair - 1);
        require(flag.from != flag.to, "pipes", "must differ");
    }

    void check_cross_flag(Count id, Scope scope) const {
        require_range("id", id, 0, cross_flag_count - 1);
        if (scope == Scope::group) require_a2("a cross-core flag");
    }
    void check_fields(const CrossSet& op) const { check_cross_flag(op.id, op.scope); }
    void check_fields(const CrossWait& op) const { check_cross_flag(op.id, op.scope); }
    void check_fields(const Barrier&) const {}
    void check_fields(ScalarWork) const {}

    const Instruction& instruction_;
    const Soc& soc_;
    std::span<const Region> regions_;
};

}  // namespace

Bytes capacity_of(Space space, const Soc& soc) {
    switch (space) {
        case Space::l1: return soc.l1_bytes;
        case Space::l0a: return soc.l0a_bytes;
        case Space::l0b: return soc.l0b_bytes;
        case Space::l0c: return soc.l0c_bytes;
        case Space::ub: return soc.ub_bytes;
        case Space::bias_table: return soc.bias_table_bytes;
        case Space::fixpipe_buffer: return soc.fixpipe_buffer_bytes;
        default: return soc.memory_bytes;
    }
}

void check_legal(const Instruction& instruction, CoreKind core, const Soc& soc, std::span<const Region> regions) {
    std::visit([&](const auto& op) { InstructionCheck(instruction, soc, regions).check(op, core); }, instruction);
}

}  // namespace cubesim
