#include "model/isa/listing.hpp"

#include <fmt/core.h>

namespace cubesim {
namespace {

template <class Enum, std::size_t Size>
const char* pick(Enum value, const char* const (&names)[Size]) {
    return names[static_cast<std::size_t>(value)];
}

/// The short names that the vendor's flags use.
const char* flag_name(Pipe pipe) { return pick(pipe, {"S", "MTE1", "MTE2", "MTE3", "M", "FIX", "V"}); }
std::string register_name(Scalar scalar) {
    if (scalar.source > Register::token) return fmt::format("r{}", static_cast<int>(scalar.source));
    return scalar.source == Register::zero ? fmt::format("{}", scalar.constant)
                                           : pick(scalar.source, {"", "scale", "token"});
}
const char* note_if(bool condition, const char* note) { return condition ? note : ""; }

struct Mnemonic {
    const char* operator()(const Load2d& op) const { return op.transpose ? "LOAD2DT" : "LOAD2D"; }
    const char* operator()(const LoadTable& op) const { return op.table == Space::bias_table ? "LOAD_BT" : "LOAD_FB"; }
    const char* operator()(const VectorOp& op) const { return row_of(op.opcode).name.data(); }
    const char* operator()(const Copy&) const { return "COPY"; }
    const char* operator()(const Nd2Nz&) const { return "ND2NZ"; }
    const char* operator()(const Fill&) const { return "FILL"; }
    const char* operator()(const Load3d&) const { return "LOAD3D"; }
    const char* operator()(const Mmad&) const { return "MMAD"; }
    const char* operator()(const Fixpipe&) const { return "FIXPIPE"; }
    const char* operator()(const BiasToL0c&) const { return "BIAS2C"; }
    const char* operator()(const L0cToUb&) const { return "C2UB"; }
    const char* operator()(const Gather&) const { return "GATHER"; }
    const char* operator()(const ScalarLoad&) const { return "LOAD"; }
    const char* operator()(const ScalarStore&) const { return "STORE"; }
    const char* operator()(const ScalarOp& op) const {
        return pick(op.opcode, {"SADD", "SSUB", "SMUL", "SDIV", "SMAX"});
    }
    const char* operator()(ScalarWork) const { return "SCALAR"; }
    const char* operator()(const SetFlag&) const { return "SET"; }
    const char* operator()(const WaitFlag&) const { return "WAIT"; }
    const char* operator()(const Barrier&) const { return "BAR"; }
    const char* operator()(const CrossSet&) const { return "XSET"; }
    const char* operator()(const CrossWait&) const { return "XWAIT"; }
};

std::string conversion_text(const Conversion& conversion) {
    if (conversion.to == DType::int32) return "raw";
    return fmt::format("{} by {}", name_of(conversion.to), conversion.per_channel ? "table" : "scalar");
}

struct Operands {
    std::span<const Region> regions;

    std::string move(const Address& dst, const Address& src) const {
        return describe(dst, regions) + " <- " + describe(src, regions);
    }

    std::string operator()(const Copy& op) const {
        const std::string size =
            op.bursts == 1 ? fmt::format("{} B", op.bytes)
                           : fmt::format("{} x {} B, pitch {} <- {}", op.bursts, op.bytes, op.dst_pitch, op.src_pitch);
        return fmt::format("{}, {}{}{}", move(op.dst, op.src), size, note_if(op.bypass_l2, ", bypass L2"),
                           note_if(op.atomic, ", atomic"));
    }
    std::string operator()(const Nd2Nz& op) const {
        return fmt::format("{}, {} rows x {} B, pitch {}, height {}{}", move(in_l1(op.dst), op.src), op.rows,
                           op.row_bytes, op.pitch, op.height, note_if(op.bypass_l2, ", bypass L2"));
    }
    std::string operator()(const Fill& op) const { return fmt::format("L1:{} <- 0, {} B", op.dst, op.bytes); }
    std::string operator()(const Load2d& op) const {
        return fmt::format("{}, repeat {}, stride {}, gap {}{}", move(op.dst, in_l1(op.src)), op.repeat, op.src_stride,
                           op.gap, op.pair_gap == 0 ? "" : fmt::format(", pair gap {}", op.pair_gap));
    }
    std::string operator()(const Load3d& op) const {
        return fmt::format("L0A:{} <- L1:{}, {} x {} from ({}, {}), height {}", op.dst, op.src, op.rows, op.columns,
                           op.first_row, op.first_column, op.height);
    }
    std::string operator()(const LoadTable& op) const {
        return fmt::format("{}, {} B", move({op.table, 0}, in_l1(op.src)), op.bytes);
    }
    std::string operator()(const Mmad& op) const {
        return fmt::format("L0C:{} <- L0A:{}, L0B:{}, m{} n{} k{}, init {}{}", op.c, op.a, op.b, op.m, op.n, op.k,
                           pick(op.start, {"zero", "bias", "keep"}),
                           pick(op.unit_flag, {"", "", ", unit flag 2", ", unit flag 3"}));
    }
    std::string operator()(const Fixpipe& op) const {
        return fmt::format("{}, {} x {}, pitch {} B, {}{}{}", move(op.dst, {Space::l0c, op.src}), op.m, op.n, op.pitch,
                           conversion_text(op.conversion), note_if(op.unit_flag, ", unit flag 3"),
                           note_if(op.atomic, ", atomic"));
    }
    std::string operator()(const BiasToL0c& op) const {
        return fmt::format("L0C:{} <- UB:{}, {} fractals, gap {}", op.dst, op.src, op.fractals, op.gap);
    }
    std::string operator()(const L0cToUb& op) const {
        return fmt::format("UB:{} <- L0C:{}, {} x {}, {}{}", op.dst + op.half * fractal_rows, op.src, op.rows,
                           op.strips * fractal_rows, conversion_text(op.conversion),
                           op.conversion.per_channel ? fmt::format(" at UB:{}", op.table) : "");
    }
    std::string operator()(const VectorOp& op) const {
        std::string sources = fmt::format("UB:{}", op.a.start);
        switch (row_of(op.opcode).form) {
            case VectorForm::convert: sources += fmt::format(", {} to {}", name_of(op.from), name_of(op.to)); break;
            case VectorForm::binary: sources += fmt::format(", UB:{}", op.b.start); break;
            case VectorForm::with_scalar: sources += fmt::format(", {}", register_name(op.scalar)); break;
            case VectorForm::fill: sources = register_name(op.scalar); break;
            default: break;
        }
        return fmt::format("UB:{} <- {}, {} x {} lanes", op.dst.start, sources, op.repeats, op.lanes);
    }
    std::string operator()(const Gather& op) const {
        return fmt::format("UB:{} <- UB:{}, {} x {} B, strides {} and {}", op.dst.start, op.src.start, op.rows,
                           op.columns, op.src.pitch, op.src_column_stride);
    }
    std::string operator()(const ScalarLoad& op) const {
        return fmt::format("{} <- {}, {}", register_name(op.dst), describe(op.src, regions), name_of(op.dtype));
    }
    std::string operator()(const ScalarStore& op) const {
        return fmt::format("UB:{} <- {}, {}", op.dst, register_name(op.src), name_of(op.dtype));
    }
    std::string operator()(const ScalarOp& op) const {
        return fmt::format("{} <- {}, {}", register_name(op.dst), register_name(op.a), register_name(op.b));
    }
    std::string operator()(ScalarWork work) const {
        return pick(work.kind, {"block set-up", "kernel set-up", "mailbox"});
    }
    std::string operator()(const Flag& flag) const {
        return fmt::format("{}>{} {} ({})", flag_name(flag.from), flag_name(flag.to), flag.id, flag.guards);
    }
    std::string operator()(const Barrier& op) const { return op.pipe ? flag_name(*op.pipe) : "all"; }
    std::string operator()(const CrossSet& op) const {
        return fmt::format("{} {} ({})", flag_name(op.pipe), op.id, op.guards);
    }
    std::string operator()(const CrossWait& op) const { return fmt::format("{} ({})", op.id, op.guards); }
};

}  // namespace

std::string_view name_of(Space space) { return pick(space, {"L1", "L0A", "L0B", "L0C", "UB", "BT", "FB", "GM"}); }

std::string_view mnemonic_of(const Instruction& instruction) { return std::visit(Mnemonic{}, instruction); }

std::string describe(const Address& address, std::span<const Region> regions) {
    if (address.space != Space::gm) return fmt::format("{}:{}", name_of(address.space), address.offset);
    return fmt::format("{}+{}", address.region < regions.size() ? regions[address.region].name : "GM", address.offset);
}

std::string describe(const Instruction& instruction, std::span<const Region> regions) {
    return fmt::format("{} {}", mnemonic_of(instruction), std::visit(Operands{regions}, instruction));
}

void list_stream(Stream stream, std::span<const Region> regions, const std::function<void(std::string_view)>& print) {
    StreamReader reader(std::move(stream));
    while (reader.peek() != nullptr) {
        const Instruction instruction = *reader.peek();
        reader.advance();
        std::string_view mnemonic = mnemonic_of(instruction);
        const auto* set = std::get_if<SetFlag>(&instruction);
        const auto* wait = std::get_if<WaitFlag>(reader.peek());
        if (set != nullptr && wait != nullptr && set->is(*wait)) {
            mnemonic = "SYNC";
            reader.advance();
        }
        print(fmt::format("{:<8}{}", mnemonic, std::visit(Operands{regions}, instruction)));
    }
}

}  // namespace cubesim
