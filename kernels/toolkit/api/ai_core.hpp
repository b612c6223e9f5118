// The kernel API: one core's buffers, and operations on tensors that become its instructions. Results come first, as in
// Ascend C. Operands that do not go together get a ProgramError; the engine checks the instructions themselves.
#pragma once

#include <array>
#include <limits>
#include <optional>

#include "kernels/toolkit/api/tensor_view.hpp"
#include "kernels/toolkit/assembler.hpp"
#include "model/chip/capabilities.hpp"

namespace cubesim {

/// What a load into UB puts before and after each row, and in the rest of the row's last block.
struct Padding {
    Elements left = 0;
    Elements right = 0;
    std::uint32_t bits = 0;  ///< of an element
};

struct CopyOptions {
    bool burst_per_row = false;      ///< even where rows follow one another on both sides
    std::optional<DType> add_as;     ///< adds to global memory atomically, in this type
    std::optional<Padding> padding;  ///< the target's rows are longer by that much
};

struct MmadOptions {
    SumsFrom start = SumsFrom::zero;
    UnitFlag unit_flag = UnitFlag::off;
    Bytes bias = 0;  ///< where it starts in the bias table
};

struct FixpipeOptions {
    bool per_channel = false;  ///< the scale words are in the fixpipe buffer, and not the one in Register::scale
    bool unit_flag = false;
    bool atomic = false;
    bool relu = false;
    Bytes table = 0;  ///< where the scale words start in the fixpipe buffer
};

/// How the vector unit covers a matrix.
enum class By : std::uint8_t {
    rows,     ///< Ascend C's form with a count: an instruction for each row, or one for all if no operand has gaps
    repeats,  ///< its form with repeats: a repeat for each row, and an instruction for each 256 bytes of columns
    fewest,   ///< whichever of those takes fewer instructions
};

struct Lanewise {
    VectorOpcode opcode;
    Rounding rounding = Rounding::even;
    Scalar scalar;
    bool scales = false;  ///< a cast from int32 to float16 multiplies by `scalar`
    LaneMask mask;        ///< of each repeat; it needs By::repeats
};

constexpr DType sums_dtype(DType operands) { return is_float(operands) ? DType::float32 : DType::int32; }

class Queue;

class AiCore : public Assembler {
public:
    using View = const TensorView&;

    explicit AiCore(Family family) : Assembler(family) { capacity_.fill(std::numeric_limits<Bytes>::max()); }
    AiCore(const AiCore&) = delete;
    AiCore& operator=(const AiCore&) = delete;

    /// While it is set, a barrier follows each vector operation.
    bool orders_vector_ops = false;
    /// For a kernel that uses the halves of L0A and L0B in turn.
    Count l0_half = 0;

    /// Whose turn it is, in L0 and in each queue, and which flags the queues hold.
    std::vector<Count> state() const;

    // Memory, which is handed out upwards from 0.
    /// The first of `count` buffers that follow one another.
    TensorView buffer(Space space, const TensorType& type, Count count = 1);
    TensorView ub(DType dtype, const Extent& extent) { return buffer(Space::ub, {dtype, extent}); }
    /// A block of floats for each of so many, rounded up to brcb()'s whole repeats.
    TensorView ub_for_brcb(Elements count) {
        return ub(DType::float32, {round_up(count, blocks_per_repeat), floats_per_block});
    }
    Bytes used(Space space) const { return used_[static_cast<std::size_t>(space)]; }

    // Copies.
    /// The operands' memories and layouts choose the instructions.
    void copy(View dst, View src, const CopyOptions& options = {});
    /// Rows that are further apart than `max_pitch` take an instruction each.
    void nd2nz(View dst, View src, Bytes max_pitch = longest_nd2nz_pitch);
    /// Between plain rows and NZ: a COPY for each strip, of `rows_together` rows.
    void reorder(View dst, View src, Count rows_together, const CopyOptions& options = {});
    /// Fills the blocks of the vector `dst`, as a chip without byte-exact copies does, even past the end of `src`.
    void copy_blocks(View dst, View src);
    /// Bytes within UB at any alignment, which `src` may transpose.
    void gather(View dst, View src);
    /// From L1 into L0A or L0B. Without `by_load3d`, it takes only LOAD2Ds.
    void load(View dst, View src, bool by_load3d = true);

    // The cube. It multiplies int8, int4, float16 or bfloat16, and its sums are of sums_dtype().
    /// A single row is padded, which keeps the cube out of its vector mode.
    void mmad(View c, View a, View b, const MmadOptions& options);
    /// As the vendor's libraries issue it: the cube is drained after a small product.
    void tile_mmad(View c, View a, View b, const MmadOptions& options);
    /// The type of `dst` decides the conversion.
    void fixpipe(View dst, View sums, const FixpipeOptions& options = {});
    /// Without a fixpipe: into strips of 16 columns from the start of `dst`, through `words` or Register::scale.
    void sums_to_ub(View dst, View sums, const std::optional<TensorView>& words = {});
    /// Without a bias table: the vector `bias` into each row of `sums`.
    void bias_to_sums(View sums, View bias);

    // The vector unit. A source has the result's shape, or is one such row, or is a broadcast() of blocks.
    /// An opcode with one source gets it twice, and one with none gets `dst`.
    void lanewise(Lanewise what, View dst, View a, View b, By by = By::rows);
    void binary(VectorOpcode opcode, View dst, View a, View b, By by = By::rows) {
        lanewise({.opcode = opcode}, dst, a, b, by);
    }
    void with_scalar(VectorOpcode opcode, View dst, View src, Scalar scalar, By by = By::rows) {
        lanewise({.opcode = opcode, .scalar = scalar}, dst, src, src, by);
    }
    void cast(View dst, View src, Rounding rounding = Rounding::even, By by = By::rows) {
        lanewise({.opcode = VectorOpcode::cast, .rounding = rounding}, dst, src, src, by);
    }
    void add(View dst, View a, View b) { binary(VectorOpcode::add, dst, a, b); }
    void sub(View dst, View a, View b) { binary(VectorOpcode::sub, dst, a, b); }
    void bit_and(View dst, View a, View b, By by = By::rows) { binary(VectorOpcode::bit_and, dst, a, b, by); }
    void div(View dst, View a, View b) { binary(VectorOpcode::div, dst, a, b); }
    void mul(View dst, View a, View b, By by = By::rows) { binary(VectorOpcode::mul, dst, a, b, by); }
    void adds(View dst, View src, Scalar scalar) { with_scalar(VectorOpcode::adds, dst, src, scalar); }
    void muls(View dst, View src, Scalar scalar) { with_scalar(VectorOpcode::muls, dst, src, scalar); }
    void maxs(View dst, View src, Scalar scalar) { with_scalar(VectorOpcode::maxs, dst, src, scalar); }
    void mins(View dst, View src, Scalar scalar) { with_scalar(VectorOpcode::mins, dst, src, scalar); }
    void shift_left(View dst, View src, Scalar bits) { with_scalar(VectorOpcode::shift_left, dst, src, bits); }
    void shift_right(View dst, View src, Scalar bits) { with_scalar(VectorOpcode::shift_right, dst, src, bits); }
    void dup(View dst, Scalar value, By by = By::rows) { with_scalar(VectorOpcode::dup, dst, dst, value, by); }
    void abs(View dst, View src) { binary(VectorOpcode::abs, dst, src, src); }
    void exp(View dst, View src) { binary(VectorOpcode::exp, dst, src, src); }
    void ln(View dst, View src) { binary(VectorOpcode::ln, dst, src, src); }
    void sqrt(View dst, View src) { binary(VectorOpcode::sqrt, dst, src, src); }
    void relu(View dst, View src) { binary(VectorOpcode::relu, dst, src, src); }
    void vcopy(View dst, View src) { binary(VectorOpcode::vcopy, dst, src, src, By::repeats); }
    /// dst[i] is what the opcode makes of row i of `src`, which only for a sum may be longer than a repeat. With an
    /// index, or a result for each block or pair, that is row i of `dst`.
    void reduce(VectorOpcode opcode, View dst, View src, bool with_index = false);
    /// dst[i] is the element offsets[i] bytes into `src`.
    void gather_at(View dst, View src, View offsets);
    /// Fills the block in row i of `dst` with src[i], and returns those rows as a broadcast().
    TensorView brcb(View dst, View src, VectorOpcode opcode = VectorOpcode::brcb);
    /// The library's BroadCast: fills row i of `dst` with column[i], with a barrier after each step. It takes as many
    /// rows at a time as `scratch` has blocks.
    void broadcast_column(View dst, View column, View scratch);
    /// The scalar unit reads `value`, and so must already have waited for it.
    void dup_through_register(View dst, View value);

    /// Returns when every core of a launch of cube and vector cores has finished all its work so far, as
    /// SyncAll<false>. It takes the cross-core ids 11 to 13.
    void full_barrier(CoreKind kind);
    /// The same among the vector cores alone, with id 14.
    void vector_barrier();

    // The scalar unit reads and writes a view's first element.
    void get_value(Register dst, View src) { emit(ScalarLoad{dst, src.start(), src.dtype}); }
    void set_value(View dst, Scalar src) { emit(ScalarStore{dst.start(), src, dst.dtype}); }

protected:
    /// The next buffer starts there.
    void move_free_memory(Space space, Bytes offset);

    /// Past these, buffer() throws. A built-in kernel sets none, since its tiler answers for what fits.
    std::array<Bytes, local_space_count> capacity_;

private:
    void emit_by_parts(VectorOp op, Count rows, Elements columns, By by);
    void copy_padded(View dst, View src, const Padding& padding);
    void sums_to_rows(View dst, View sums);
    void end_vector_op() {
        if (orders_vector_ops) barrier(Pipe::vector);
    }

    std::array<Bytes, local_space_count> used_{};
    TensorView spare_strip_;
    friend Queue;
    const Queue* last_queue_ = nullptr;
};

}  // namespace cubesim
