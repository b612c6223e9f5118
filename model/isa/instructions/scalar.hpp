// The scalar unit's own instructions. Control flow is not among them: a stream is what a core ends up issuing.
#pragma once

#include "model/isa/instruction_rules.hpp"
#include "model/isa/syntax.hpp"

namespace cubesim {

/// A scale word as it is; a float widened to binary32.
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
        rules.require(src.space == Space::gm || src.space == Space::ub, "src", "must be in GM or UB");
        rules.require(is_float(dtype) || holds_scale_words(dtype), "type", "must be a float or a scale word");
    }

    void syntax(Syntax& text) { text.part("{} <- {}, {}", {&dst, &src, &dtype}); }
};

/// One float into UB, rounded to `dtype`.
struct ScalarStore {
    Bytes dst = 0;
    Scalar src;
    DType dtype = DType::float32;

    bool operator==(const ScalarStore&) const = default;
    static constexpr std::string_view mnemonic() { return "STORE"; }
    static constexpr Pipe runs_on() { return Pipe::scalar; }
    constexpr void accesses(auto&& visit) const {
        visit({"dst", Use::write, in_ub(dst), size_of(dtype), 1, 0, size_of(dtype)});
    }

    void check(const InstructionRules& rules) const {
        rules.readable("src", src.source);
        rules.require(is_float(dtype), "type", "must be a float");
    }

    void syntax(Syntax& text) { text.part("UB:{} <- {}, {}", {&dst, &src, &dtype}); }
};

/// `max` is `a > b ? a : b`, as kernels write it, so a NaN in `a` is dropped and one in `b` is kept.
enum class ScalarOpcode : std::uint8_t { add, sub, mul, div, max };

/// Arithmetic in binary32, exactly rounded.
struct ScalarOp {
    ScalarOpcode opcode = ScalarOpcode::add;
    Register dst = Register::scale;
    Scalar a;
    Scalar b;

    static constexpr auto mnemonics = std::to_array<std::string_view>({"SADD", "SSUB", "SMUL", "SDIV", "SMAX"});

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

    void syntax(Syntax& text) { text.part("{} <- {}, {}", {&dst, &a, &b}); }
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
