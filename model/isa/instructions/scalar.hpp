// The scalar unit's own instructions. Control flow is not among them: a stream is what a core ends up issuing.
#pragma once

#include <optional>

#include "model/isa/instruction_rules.hpp"
#include "model/isa/syntax.hpp"

namespace cubesim {

/// The scalar unit reaches global memory through a cache, which hears of no other write and passes none on by itself.
constexpr Bytes scalar_cache_line_bytes = 64;

inline void check_scalar_element(const char* field, const Address& address, DType dtype,
                                 const InstructionRules& rules) {
    rules.require(address.space == Space::gm || address.space == Space::ub, field, "must be in GM or UB");
    rules.require(dtype != DType::int4, "type", "must be of whole bytes");
}

/// As the number that listings show, unless a float cannot hold it.
constexpr Scalar integer_scalar(std::int64_t value) {
    constexpr std::int64_t exact = std::int64_t{1} << 24;
    return value >= -exact && value <= exact ? Scalar(static_cast<float>(value)) : Scalar::of_bits(value);
}

/// An integer or a scale word as it is; a float widened to binary32.
struct ScalarLoad {
    Register dst = Register::scale;
    Address src;
    DType dtype = DType::float32;

    bool operator==(const ScalarLoad&) const = default;
    static constexpr std::string_view mnemonic() { return "LOAD"; }
    static constexpr Pipe runs_on() { return Pipe::scalar; }
    constexpr void accesses(auto&& visit) const {
        visit({"src", Use::read, src, size_of(dtype), 1, 0, size_of(dtype)});
    }

    void check(const InstructionRules& rules) const {
        rules.writable("dst", dst);
        check_scalar_element("src", src, dtype, rules);
    }

    void syntax(Syntax& text) { text.part("{} <- {}, {}", {&dst, &src, &dtype}); }
};

/// One element, rounded to `dtype`.
struct ScalarStore {
    Address dst;
    Scalar src;
    DType dtype = DType::float32;

    bool operator==(const ScalarStore&) const = default;
    static constexpr std::string_view mnemonic() { return "STORE"; }
    static constexpr Pipe runs_on() { return Pipe::scalar; }
    constexpr void accesses(auto&& visit) const {
        visit({"dst", Use::write, dst, size_of(dtype), 1, 0, size_of(dtype)});
    }

    void check(const InstructionRules& rules) const {
        rules.readable("src", src.source);
        check_scalar_element("dst", dst, dtype, rules);
    }

    void syntax(Syntax& text) { text.part("{} <- {}, {}", {&dst, &src, &dtype}); }
};

/// Writes a line of the scalar unit's cache back if a STORE has changed it, and drops it. Without an address, all
/// lines.
struct ScalarFlush {
    std::optional<Address> line;

    bool operator==(const ScalarFlush&) const = default;
    static constexpr std::string_view mnemonic() { return "FLUSH"; }
    static constexpr Pipe runs_on() { return Pipe::scalar; }
    static constexpr void accesses(auto&& /*visit*/) {}

    void check(const InstructionRules& rules) const {
        rules.require(!line || line->space == Space::gm, "line", "must be in GM");
    }

    void syntax(Syntax& text) {
        Address address = line.value_or(Address{});
        if (text.optional(line.has_value(), "{}", {&address})) {
            line = address;
        } else {
            text.part("all", {});
        }
    }
};

/// `max` is `a > b ? a : b`, as kernels write it, so a NaN in `a` is dropped and one in `b` is kept.
enum class ScalarOpcode : std::uint8_t { add, sub, mul, div, max, move };

/// Arithmetic in binary32, exactly rounded. `move` copies `a`, whatever it holds.
struct ScalarOp {
    ScalarOpcode opcode = ScalarOpcode::add;
    Register dst = Register::scale;
    Scalar a;
    Scalar b;

    static constexpr auto mnemonics = std::to_array<std::string_view>({"SADD", "SSUB", "SMUL", "SDIV", "SMAX", "SMOV"});

    bool operator==(const ScalarOp&) const = default;
    constexpr std::string_view mnemonic() const { return mnemonics[static_cast<std::size_t>(opcode)]; }
    static constexpr auto one_of_each_mnemonic() {
        std::array<ScalarOp, mnemonics.size()> all;
        for (std::size_t index = 0; index < all.size(); ++index) all[index].opcode = static_cast<ScalarOpcode>(index);
        return all;
    }
    static constexpr Pipe runs_on() { return Pipe::scalar; }
    static constexpr void accesses(auto&& /*visit*/) {}

    void check(const InstructionRules& rules) const {
        rules.writable("dst", dst);
        rules.readable("a", a.source);
        rules.readable("b", b.source);
    }

    void syntax(Syntax& text) {
        text.part("{} <- {}", {&dst, &a});
        if (opcode != ScalarOpcode::move) text.part(", {}", {&b});
    }
};

/// Scalar code that only takes time: loop control and address arithmetic. The kernel states how long it is.
struct ScalarWork {
    /// Start-up code is cold, and all cores fetch it at once. `mailbox` is the reading of a request from another core.
    enum class Kind : std::uint8_t { loop, start_up, mailbox };

    Count instructions = 0;
    Kind kind = Kind::loop;

    bool operator==(const ScalarWork&) const = default;
    static constexpr std::string_view mnemonic() { return "SCALAR"; }
    static constexpr Pipe runs_on() { return Pipe::scalar; }
    static constexpr void accesses(auto&& /*visit*/) {}
    void check(const InstructionRules& rules) const { rules.range("instructions", instructions, 0, 1'000'000); }

    void syntax(Syntax& text) {
        text.part("{} instructions", {&instructions});
        if (!text.words(", start-up", kind, Kind::start_up)) text.words(", mailbox", kind, Kind::mailbox);
    }
};

}  // namespace cubesim
