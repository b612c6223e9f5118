// The instruction set. Addresses and pitches are in bytes. An operand that can lie in only one buffer is a bare offset.
#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <variant>

#include "base/numbers/dtype.hpp"
#include "model/isa/pipe.hpp"
#include "model/isa/vector_opcodes.hpp"

namespace cubesim {

enum class Space : std::uint8_t { l1, l0a, l0b, l0c, ub, bias_table, fixpipe_buffer, gm };

constexpr std::size_t local_space_count = static_cast<std::size_t>(Space::gm);

constexpr bool has_buffer(CoreKind kind, Space space) {
    return kind == CoreKind::unified || (space == Space::ub) == (kind == CoreKind::vector);
}

struct Address {
    Space space = Space::gm;
    Bytes offset = 0;
    std::size_t region = 0;  ///< in global memory, an index into Program::regions

    constexpr Address operator+(Bytes distance) const { return {space, offset + distance, region}; }
};

constexpr Address in_l1(Bytes offset) { return {Space::l1, offset}; }
constexpr Address in_ub(Bytes offset) { return {Space::ub, offset}; }
constexpr Address in_gm(std::size_t region, Bytes offset = 0) { return {Space::gm, offset, region}; }

/// The scalar unit's registers, r0 to r31. Each holds a binary32 or a scale word, and an instruction takes the value
/// that one has when it is issued. The first three have names; r0 is always zero, and the ways out of L0C read r1.
enum class Register : std::uint8_t { zero, scale, token };

constexpr Count register_count = 32;
constexpr Register numbered_register(Count number) { return static_cast<Register>(number); }

/// A register, or a constant in the instruction itself.
struct Scalar {
    constexpr Scalar(Register source = Register::zero) : source(source) {}
    constexpr Scalar(float constant) : constant(constant) {}

    Register source = Register::zero;
    float constant = 0;  ///< the value, if `source` is Register::zero
};

// ---- Moving data

/// `bursts` runs of `bytes` each.
struct Copy {
    Address dst;
    Address src;
    Count bursts = 1;
    Bytes bytes = 0;
    Bytes dst_pitch = 0;
    Bytes src_pitch = 0;
    bool bypass_l2 = false;
    bool atomic = false;  ///< adds to global memory, as int16
};

/// Rows of a plain matrix into NZ strips of `height` rows in L1. A ragged row is filled up with zeros.
struct Nd2Nz {
    Bytes dst = 0;
    Address src;
    Count rows = 0;
    Bytes row_bytes = 0;
    Bytes pitch = 0;
    Count height = 0;
    bool bypass_l2 = false;
};

/// Zeros into L1.
struct Fill {
    Bytes dst = 0;
    Bytes bytes = 0;
};

/// Fractals from L1 to L0A or L0B. Transposing, each repeat turns 32 x 32 bytes into a pair of fractals.
struct Load2d {
    Address dst;
    Bytes src = 0;
    Count repeat = 0;
    Count src_stride = 1;  ///< in repeats
    Fractals gap = 0;      ///< between the results of two repeats
    Fractals pair_gap = 0;
    bool transpose = false;
};

/// A window of NZ strips in L1 into L0A, where the fractals of a row follow one another.
struct Load3d {
    Bytes dst = 0;
    Bytes src = 0;
    Count height = 0;
    Count first_row = 0;
    Bytes first_column = 0;
    Count rows = 0;
    Bytes columns = 0;
};

/// From L1 to the start of the bias table or of the fixpipe buffer.
struct LoadTable {
    Space table = Space::bias_table;
    Bytes src = 0;
    Bytes bytes = 0;
};

// ---- The cube, and the ways out of L0C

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
};

/// How sums leave L0C: as they are (int32), or through scale words.
struct Conversion {
    DType to = DType::int32;
    bool per_channel = false;  ///< a table has a word for each column; otherwise Register::scale has one for all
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
};

/// 310P: fills every row of each fractal with the next 16 biases from UB.
struct BiasToL0c {
    Bytes dst = 0;
    Bytes src = 0;
    Fractals fractals = 0;
    Fractals gap = 0;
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
};

// ---- The vector unit, whose operands all lie in UB

struct VectorOperand {
    Bytes start = 0;
    Bytes pitch = 0;                  ///< from one repeat to the next
    Bytes block_pitch = block_bytes;  ///< from one block of a repeat to the next; with 0, one block serves all lanes
};

/// A repeat takes at most 256 bytes of each operand. A single one may have any number of lanes, and the hardware cuts
/// it up. Repeats run in order, so with a `dst` and `b` that do not advance, each sees the result of the one before.
struct VectorOp {
    VectorOpcode opcode = VectorOpcode::cast;
    DType to = DType::float32;
    DType from = DType::float32;  ///< the same as `to`, except in a CAST
    Rounding rounding = Rounding::even;
    Scalar scalar;  ///< rounded to the type of the lanes
    VectorOperand dst;
    VectorOperand a;
    VectorOperand b;
    Elements lanes = 0;
    Count repeats = 1;
};

constexpr Bytes repeat_bytes = 256;
constexpr Elements vector_lanes = repeat_bytes / float_bytes;
constexpr Elements floats_per_block = block_bytes / float_bytes;

constexpr Elements lanes_per_repeat(const VectorOp& op) {
    return repeat_bytes / std::max(size_of(op.from), size_of(op.to));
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
    };

    Rows dst;
    Rows src;
    Bytes src_column_stride = 1;
    Count rows = 0;
    Bytes columns = 0;
};

// ---- The scalar unit and synchronisation

/// A scale word as it is; a float widened to binary32.
struct ScalarLoad {
    Register dst = Register::scale;
    Address src;
    DType dtype = DType::float32;
};

/// One float into UB, rounded to `dtype`.
struct ScalarStore {
    Bytes dst = 0;
    Scalar src;
    DType dtype = DType::float32;
};

/// `max` is `a > b ? a : b`, as kernels write it, so a NaN in `a` is dropped and one in `b` is kept.
enum class ScalarOpcode : std::uint8_t { add, sub, mul, div, max };

/// Arithmetic in binary32, exactly rounded.
struct ScalarOp {
    ScalarOpcode opcode = ScalarOpcode::add;
    Register dst = Register::scale;
    Scalar a;
    Scalar b;
};

/// Scalar code that only takes time: loop control and address arithmetic. The kernel states how long it is.
struct ScalarWork {
    /// Start-up code is cold, and all cores fetch it at once. `mailbox` is the reading of a request from another core.
    enum class Kind : std::uint8_t { loop, start_up, mailbox };

    Count instructions = 0;
    Kind kind = Kind::loop;

    static const ScalarWork kernel_setup;
    static const ScalarWork block_setup;
    static const ScalarWork mailbox;
};

inline constexpr ScalarWork ScalarWork::kernel_setup{0, Kind::start_up};
inline constexpr ScalarWork ScalarWork::block_setup{0, Kind::loop};
inline constexpr ScalarWork ScalarWork::mailbox{0, Kind::mailbox};

/// `guards` says what the flag protects; it is for people and has no effect.
struct Flag {
    Pipe from = Pipe::scalar;
    Pipe to = Pipe::scalar;
    Count id = 0;
    std::string_view guards;

    constexpr bool is(const Flag& other) const { return from == other.from && to == other.to && id == other.id; }
};

constexpr Count flags_per_pipe_pair = 8;

struct SetFlag : Flag {};
struct WaitFlag : Flag {};

/// Later work starts when earlier work has finished: on one pipe, or without one on all.
struct Barrier {
    std::optional<Pipe> pipe;
};

/// `group` connects a cube core with its vector cores (mode 2). `chip` is a barrier among all cores of the launch that
/// are of the same kind as this one (mode 0); the 310P has no such flags, and there it stands for the vendor's barrier
/// in software.
enum class Scope : std::uint8_t { group, chip };

constexpr Count cross_flag_count = 16;
constexpr Count most_pending_cross_sets = 15;

struct CrossSet {
    Pipe pipe = Pipe::scalar;
    Count id = 0;
    std::string_view guards;
    Scope scope = Scope::group;
};

/// Stops all further issue on its core.
struct CrossWait {
    Count id = 0;
    std::string_view guards;
    Scope scope = Scope::group;
};

using Operation =
    std::variant<Copy, Nd2Nz, Fill, Load2d, Load3d, LoadTable, Mmad, Fixpipe, BiasToL0c, L0cToUb, VectorOp, Gather,
                 ScalarLoad, ScalarStore, ScalarOp, ScalarWork, SetFlag, WaitFlag, Barrier, CrossSet, CrossWait>;

struct Instruction : Operation {
    using Operation::Operation;

    Count line = 0;  ///< in the text or the builder's source that it came from; 0 if a kernel generated it
};

constexpr Pipe pipe_of(const Copy& copy) {
    if (copy.src.space == Space::gm) return Pipe::mte2;
    return copy.dst.space == Space::ub ? Pipe::vector : Pipe::mte3;
}
constexpr Pipe pipe_of(const Nd2Nz&) { return Pipe::mte2; }
constexpr Pipe pipe_of(const Fill&) { return Pipe::mte2; }
constexpr Pipe pipe_of(const Load2d&) { return Pipe::mte1; }
constexpr Pipe pipe_of(const Load3d&) { return Pipe::mte1; }
constexpr Pipe pipe_of(const LoadTable& load) { return load.table == Space::bias_table ? Pipe::mte1 : Pipe::fixpipe; }
constexpr Pipe pipe_of(const Mmad&) { return Pipe::cube; }
constexpr Pipe pipe_of(const Fixpipe&) { return Pipe::fixpipe; }
constexpr Pipe pipe_of(const BiasToL0c&) { return Pipe::vector; }
constexpr Pipe pipe_of(const L0cToUb&) { return Pipe::vector; }
constexpr Pipe pipe_of(const VectorOp&) { return Pipe::vector; }
constexpr Pipe pipe_of(const Gather&) { return Pipe::vector; }
constexpr Pipe pipe_of(const ScalarLoad&) { return Pipe::scalar; }
constexpr Pipe pipe_of(const ScalarStore&) { return Pipe::scalar; }
constexpr Pipe pipe_of(const ScalarOp&) { return Pipe::scalar; }
constexpr Pipe pipe_of(ScalarWork) { return Pipe::scalar; }
constexpr Pipe pipe_of(const SetFlag& flag) { return flag.from; }
constexpr Pipe pipe_of(const WaitFlag& flag) { return flag.to; }
constexpr Pipe pipe_of(const Barrier& barrier) { return barrier.pipe.value_or(Pipe::scalar); }
constexpr Pipe pipe_of(const CrossSet& flag) { return flag.pipe; }
constexpr Pipe pipe_of(const CrossWait&) { return Pipe::scalar; }
constexpr Pipe pipe_of(const Instruction& instruction) {
    return std::visit([](const auto& each) { return pipe_of(each); }, instruction);
}

/// One value for each flag of a core.
template <class Value>
struct PerFlag : PerPipe<PerPipe<std::array<Value, flags_per_pipe_pair>>> {
    Value& of(const Flag& flag) { return (*this)[flag.from][flag.to][flag.id]; }
};

}  // namespace cubesim
