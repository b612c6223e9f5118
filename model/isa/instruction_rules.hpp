// The terms in which an instruction states its limits.
#pragma once

#include <span>
#include <stdexcept>
#include <string>

#include "model/chip/capabilities.hpp"
#include "model/isa/address.hpp"

namespace cubesim {

/// No size or address on a core, or in global memory, can be larger. Within these bounds no footprint overflows.
constexpr Bytes largest_local_size = Bytes{1} << 28;
constexpr Bytes largest_global_size = Bytes{1} << 44;

/// The width of a repeat field.
constexpr Count max_repeats = 255;

/// Names a field and what is wrong with it. Whoever knows the instruction and its place makes a ProgramError of it.
struct BrokenRule : std::runtime_error {
    using std::runtime_error::runtime_error;
};

constexpr const char* only_on_a2 = "exists only on A2/A3";
constexpr const char* only_on_310p = "exists only on the 310P";

/// Each method throws BrokenRule.
struct InstructionRules {
    Capabilities chip;
    CoreKind core;
    bool in_mixed_group;           ///< a cube core is launched with vector cores
    bool has_vector_pair = false;  ///< with two of them
    bool runs_in_rounds = false;   ///< the launch has more groups than the chip runs at once

    static void require(bool condition, const char* field, const char* fault) {
        if (!condition) refuse(field, fault);
    }
    static void range(const char* field, Count value, Count lowest, Count highest) {
        if (value < lowest || value > highest) refuse_range(field, lowest, highest);
    }
    /// A size, a count or an offset whose real limit is the buffer that it reaches into.
    static void local(const char* field, Count value, Count lowest = 0) {
        range(field, value, lowest, largest_local_size);
    }
    /// `unit` is a power of two.
    static void multiple(const char* field, Count value, Count unit) {
        if ((value & (unit - 1)) != 0) refuse_multiple(field, unit);
    }
    static void readable(const char* field, Register name) {
        range(field, static_cast<Count>(name), 0, register_count - 1);
    }
    static void writable(const char* field, Register name) {
        readable(field, name);
        require(name != Register::zero, field, "cannot be written");
    }
    static void apart(const Access& written, const Access& other) {
        if (overlap(written, other)) refuse(written.field, std::string("overlaps ") + other.field);
    }

    [[noreturn]] static void refuse(std::string_view field, std::string_view fault);
    [[noreturn]] static void refuse_range(std::string_view field, Count lowest, Count highest);
    [[noreturn]] static void refuse_multiple(std::string_view field, Count unit);
};

}  // namespace cubesim
