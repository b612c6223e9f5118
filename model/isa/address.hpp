// Where operands lie, and which bytes an instruction touches there. Addresses and pitches are in bytes.
#pragma once

#include <array>
#include <bit>
#include <string_view>

#include "base/quantities.hpp"
#include "model/isa/pipe.hpp"

namespace cubesim {

enum class Space : std::uint8_t { l1, l0a, l0b, l0c, ub, bias_table, fixpipe_buffer, gm };

constexpr std::size_t local_space_count = static_cast<std::size_t>(Space::gm);
constexpr auto space_names = std::to_array<std::string_view>({"L1", "L0A", "L0B", "L0C", "UB", "BT", "FB", "GM"});

constexpr std::string_view name_of(Space space) { return space_names[static_cast<std::size_t>(space)]; }

constexpr bool has_buffer(CoreKind kind, Space space) {
    return kind == CoreKind::unified || (space == Space::ub) == (kind == CoreKind::vector);
}

/// The unit in which a memory is addressed.
constexpr Bytes alignment_of(Space space) {
    constexpr std::array<Bytes, space_names.size()> units{
        data_block_bytes, fractal_bytes,    fractal_bytes,    sum_fractal_bytes,
        data_block_bytes, data_block_bytes, data_block_bytes, 1};
    return units[static_cast<std::size_t>(space)];
}

struct Address {
    Space space = Space::gm;
    Bytes offset = 0;
    std::size_t region = 0;  ///< in global memory, an index into Program::regions

    bool operator==(const Address&) const = default;
    constexpr Address operator+(Bytes distance) const { return {space, offset + distance, region}; }
};

constexpr Address in_l1(Bytes offset) { return {Space::l1, offset}; }
constexpr Address in_ub(Bytes offset) { return {Space::ub, offset}; }
constexpr Address in_gm(std::size_t region, Bytes offset = 0) { return {Space::gm, offset, region}; }

enum class Use : std::uint8_t { read, write, atomic_add };

/// `rows` runs of `bytes`, `pitch` apart. Bounds checks, the hazard check and the timing model all work from these.
struct Access {
    const char* field;
    Use use;
    Address start;
    Bytes bytes;
    Count rows = 1;
    Bytes pitch = 0;
    Bytes alignment = alignment_of(start.space);

    constexpr Bytes total() const { return rows * bytes; }
    constexpr Bytes end() const { return start.offset + (rows - 1) * pitch + bytes; }

    /// Calls visit(first, end) for each stretch of bytes without a gap, in rising order.
    constexpr void for_each_run(auto&& visit) const {
        if (pitch <= bytes) return visit(start.offset, end());
        for (Count row = 0; row < rows; ++row) visit(start.offset + row * pitch, start.offset + row * pitch + bytes);
    }
};

/// Whether two accesses to one buffer meet, if their gaps count as part of them.
constexpr bool spans_meet(const Access& a, const Access& b) {
    return a.start.offset < b.end() && b.start.offset < a.end();
}

/// Whether every byte of `inner` plainly lies within `outer`, in the same buffer.
constexpr bool covers(const Access& outer, const Access& inner) {
    if (outer.rows == 1 || outer.pitch == outer.bytes)
        return outer.start.offset <= inner.start.offset && inner.end() <= outer.end();
    return outer.start.offset == inner.start.offset && outer.pitch == inner.pitch && outer.bytes >= inner.bytes &&
           outer.rows >= inner.rows;
}

/// Whether two accesses to one buffer share a byte.
constexpr bool overlap(const Access& a, const Access& b) {
    if (!spans_meet(a, b)) return false;
    bool shared = false;
    a.for_each_run([&](Bytes first, Bytes end) {
        // Only the first row of b that ends after `first` can start before `end`.
        const Bytes behind = first - b.start.offset - b.bytes;
        const Count row = behind < 0 ? 0 : b.pitch == 0 ? b.rows : behind / b.pitch + 1;
        shared |= row < b.rows && b.start.offset + row * b.pitch < end;
    });
    return shared;
}

/// The scalar unit's registers, r0 to r31. An instruction takes the value that one has when it is issued. The first
/// three have names; r0 is always zero, and the ways out of L0C read r1.
enum class Register : std::uint8_t { zero, scale, token };

constexpr Count register_count = 32;
constexpr Register numbered_register(Count number) { return static_cast<Register>(number); }

/// What a register or a constant holds.
struct ScalarValue {
    std::uint64_t bits = 0;
    bool is_integer = false;  ///< or a scale word; otherwise `bits` are those of a binary32

    /// Floats take an integer's low bits as they are.
    constexpr float as_float() const { return std::bit_cast<float>(static_cast<std::uint32_t>(bits)); }
};

/// A register, or a constant in the instruction itself. Constants compare by their bits, as 0 and -0 must.
struct Scalar {
    constexpr Scalar(Register source = Register::zero) : source(source) {}
    constexpr Scalar(float constant) : bits(std::bit_cast<std::uint32_t>(constant)) {}
    /// An exact integer, or a scale word.
    static constexpr Scalar of_bits(std::uint64_t bits) {
        Scalar scalar;
        scalar.is_integer = true;
        scalar.bits = bits;
        return scalar;
    }

    /// The value, if `source` is Register::zero.
    constexpr ScalarValue constant() const { return {bits, is_integer}; }
    bool operator==(const Scalar&) const = default;

    Register source = Register::zero;
    bool is_integer = false;
    std::uint64_t bits = 0;
};

}  // namespace cubesim
