// Moving data between global memory, L1 and UB. An operand that can lie in only one buffer is a bare offset.
#pragma once

#include <algorithm>
#include <numeric>

#include "model/isa/instruction_rules.hpp"
#include "model/isa/syntax.hpp"

namespace cubesim {

// The widths of instruction fields, which a generator has to respect.
constexpr Count max_bursts = 4095;
constexpr Bytes longest_copy_gap = 65535 * data_block_bytes;
constexpr Bytes longest_nd2nz_pitch = 65535;
constexpr Count tallest_nz_strip = 16384;

/// What a load into UB writes around each burst: into its padding, and on to the end of its last block.
enum class Filler : std::uint8_t { none, junk, pattern };

/// `bursts` runs of `bytes` each.
struct Copy {
    Address dst;
    Address src;
    Count bursts = 1;
    Bytes bytes = 0;
    Bytes dst_pitch = 0;
    Bytes src_pitch = 0;
    bool bypass_l2 = false;
    bool atomic = false;  ///< adds to global memory
    Bytes surplus = 0;    ///< the end of a single burst from GM, which may lie past its tensor and so arrives as poison
    DType atomic_type = DType::int16;
    bool states_atomic_type = true;  ///< a text need not, and then the parser takes the tensor's
    Filler filler = Filler::none;
    std::uint8_t left_padding = 0;  ///< in bytes
    std::uint8_t right_padding = 0;
    std::int64_t pattern = 0;  ///< four bytes, which repeat from the start of the block

    bool operator==(const Copy&) const = default;
    static constexpr std::string_view mnemonic() { return "COPY"; }

    constexpr Pipe runs_on() const {
        if (src.space == Space::gm) return Pipe::mte2;
        return dst.space == Space::ub ? Pipe::vector : Pipe::mte3;
    }

    constexpr void accesses(auto&& visit) const {
        visit(source_of(*this));
        visit(target_of(*this));
    }
    friend constexpr Access source_of(const Copy& op) {
        return {"src", Use::read, op.src, op.bytes - op.surplus, op.bursts, op.src_pitch};
    }
    friend constexpr Access target_of(const Copy& op) {
        const Bytes bytes = op.filler == Filler::none
                                ? op.bytes
                                : round_up(op.left_padding + op.bytes + op.right_padding, data_block_bytes);
        return {"dst", op.atomic ? Use::atomic_add : Use::write, op.dst, bytes, op.bursts, op.dst_pitch};
    }

    /// Between global memory and UB, A2/A3 copy any number of bytes at any pitch, and within UB the 310P's vector unit
    /// moves bursts of a few 16-bit lanes under a mask. Other bursts are whole blocks.
    friend constexpr bool is_byte_exact(const Copy& op, const Capabilities& chip) {
        if (!chip.has_byte_exact_copies)
            return op.runs_on() == Pipe::vector && op.bytes < data_block_bytes && op.bytes % 2 == 0;
        const bool crosses_gm = op.src.space == Space::gm || op.dst.space == Space::gm;
        return crosses_gm && (op.src.space == Space::ub || op.dst.space == Space::ub);
    }

    void check(const InstructionRules& rules) const {
        const auto staged = [](Space space) { return space == Space::l1 || space == Space::ub; };
        rules.require(src.space == Space::gm || staged(src.space), "src", "must be in GM, L1 or UB");
        rules.require(dst.space == Space::gm ? staged(src.space) : staged(dst.space) && src.space != Space::l1, "dst",
                      "cannot be reached from src");
        if (src.space == Space::ub && dst.space == Space::l1)
            rules.require(!rules.chip.has_vector_cores, "a path from UB to L1", only_on_310p);
        if (atomic) check_atomic(rules);
        if (filler != Filler::none || left_padding + right_padding > 0) check_padding(rules);
        rules.range("bursts", bursts, 1, max_bursts);
        rules.local("bytes", bytes, 1);
        rules.range("surplus", surplus, 0, bursts == 1 && src.space == Space::gm ? bytes - 1 : 0);
        if (bursts > 1 && !is_byte_exact(*this, rules.chip)) {
            rules.multiple("bytes", bytes, data_block_bytes);
            rules.range("src_pitch", src_pitch, bytes, bytes + longest_copy_gap);
            rules.range("dst_pitch", dst_pitch, bytes, bytes + longest_copy_gap);
        }
        if (src.space == dst.space) {
            rules.local("src", src.offset);
            rules.local("dst", dst.offset);
            rules.apart(target_of(*this), source_of(*this));
        }
    }

    void check_padding(const InstructionRules& rules) const {
        rules.require(rules.chip.has_byte_exact_copies, "padding", only_on_a2);
        rules.require(src.space == Space::gm && dst.space == Space::ub, "padding", "needs a load from GM into UB");
        rules.require(filler != Filler::none && surplus == 0, "padding", "needs a filler, and no surplus");
        rules.range("padding", std::max(left_padding, right_padding), 0, data_block_bytes);
        rules.range("pattern", pattern, 0, UINT32_MAX);
    }

    /// The types are those of the vendor's SetAtomicAdd. Its kernels add rows of bytes as int16, so those may start and
    /// end anywhere.
    void check_atomic(const InstructionRules& rules) const {
        rules.require(dst.space == Space::gm, "atomic", "needs a dst in GM");
        if (atomic_type == DType::int16) return;
        const bool on_every_chip = atomic_type == DType::float16 || atomic_type == DType::float32;
        const bool on_some_chips =
            atomic_type == DType::int8 || atomic_type == DType::int32 || atomic_type == DType::bfloat16;
        if (!rules.chip.has_all_atomic_types)
            rules.require(on_every_chip, "atomic", "adds only int16, float16 and float32 on the 310P");
        rules.require(on_every_chip || on_some_chips, "atomic",
                      "adds only int8, int16, int32, float16, bfloat16 and float32");
        rules.multiple("dst", dst.offset, size_of(atomic_type));
        rules.multiple("bytes", bytes, size_of(atomic_type));
        if (bursts > 1) rules.multiple("dst_pitch", dst_pitch, size_of(atomic_type));
    }

    void syntax(Syntax& text) {
        text.part("{} <- {}, ", {&dst, &src});
        if (!text.optional(bursts != 1, "{} x {} B, pitch {} <- {}", {&bursts, &bytes, &dst_pitch, &src_pitch}))
            text.part("{} B", {&bytes});
        text.flag(", bypass L2", bypass_l2);
        text.flag(", atomic", atomic);
        if (atomic) states_atomic_type = text.optional(states_atomic_type, " as {}", {&atomic_type});
        text.optional(surplus != 0, ", surplus {}", {&surplus});
        padding_syntax(text);
    }

    void padding_syntax(Syntax& text) {
        Bytes left = left_padding;
        Bytes right = right_padding;
        if (!text.optional(filler != Filler::none, ", padded {} and {} with ", {&left, &right})) return;
        left_padding = std::min<Bytes>(left, UINT8_MAX);
        right_padding = std::min<Bytes>(right, UINT8_MAX);
        if (text.words("junk", filler, Filler::junk)) return;
        filler = Filler::pattern;
        text.part("{}", {&pattern});
    }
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
    Count row_stride = 1;  ///< in blocks, from one row of a strip to the next

    bool operator==(const Nd2Nz&) const = default;
    static constexpr std::string_view mnemonic() { return "ND2NZ"; }
    static constexpr Pipe runs_on() { return Pipe::mte2; }

    constexpr void accesses(auto&& visit) const {
        visit(source_of(*this));
        if (has_dense_strips()) return visit(target_of(*this));
        for (Count strip = 0; strip < strips(); ++strip) {
            visit({"dst", Use::write, in_l1(dst + strip * height * data_block_bytes), data_block_bytes, rows,
                   row_stride * data_block_bytes});
        }
    }
    constexpr Count strips() const { return ceil_div(row_bytes, data_block_bytes); }
    constexpr bool has_dense_strips() const { return row_stride == 1 || rows == 1; }
    /// Only for dense strips.
    friend constexpr Access target_of(const Nd2Nz& op) {
        return {
            "dst", Use::write, in_l1(op.dst), op.rows * data_block_bytes, op.strips(), op.height * data_block_bytes};
    }
    friend constexpr Access source_of(const Nd2Nz& op) {
        return {"src", Use::read, op.src, op.row_bytes, op.rows, op.pitch};
    }

    void check(const InstructionRules& rules) const {
        rules.require(rules.chip.has_nd2nz, "ND2NZ", only_on_a2);
        rules.require(src.space == Space::gm, "src", "must be in GM");
        rules.range("height", height, 1, tallest_nz_strip);
        rules.range("row_bytes", row_bytes, 1, longest_nd2nz_pitch);
        rules.range("row stride", row_stride, 1, tallest_nz_strip);
        // Block c of row r lands at c x height + r x row_stride, and no two may land together.
        const Count step = std::gcd(height, row_stride);
        rules.range("rows", rows, 1, strips() > row_stride / step ? height / step : tallest_nz_strip);
        if (rows > 1) rules.range("pitch", pitch, 1, longest_nd2nz_pitch);
    }

    void syntax(Syntax& text) {
        text.part("L1:{} <- {}, {} rows x {} B, pitch {}, height {}", {&dst, &src, &rows, &row_bytes, &pitch, &height});
        text.optional(row_stride != 1, ", row stride {}", {&row_stride});
        text.flag(", bypass L2", bypass_l2);
    }
};

/// Zeros into L1.
struct Fill {
    Bytes dst = 0;
    Bytes bytes = 0;

    bool operator==(const Fill&) const = default;
    static constexpr std::string_view mnemonic() { return "FILL"; }
    static constexpr Pipe runs_on() { return Pipe::mte2; }
    constexpr void accesses(auto&& visit) const { visit({"dst", Use::write, in_l1(dst), bytes}); }
    void check(const InstructionRules& rules) const { rules.multiple("bytes", bytes, data_block_bytes); }
    void syntax(Syntax& text) { text.part("L1:{} <- 0, {} B", {&dst, &bytes}); }
};

}  // namespace cubesim
