// Flags and barriers, between the pipes of a core and between cores. They touch no bytes.
#pragma once

#include <optional>

#include "model/isa/instruction_rules.hpp"
#include "model/isa/syntax.hpp"

namespace cubesim {

/// An instruction that says that it only orders others needs neither a footprint nor an effect on the bits.
template <class Op>
concept OnlyOrders = Op::only_orders;

constexpr Count flags_per_pipe_pair = 8;

/// The vendor's HardEvent names every pair of a core's pipes but these.
constexpr bool has_flags(Pipe from, Pipe to) {
    switch (from) {
        case Pipe::scalar: return to != Pipe::cube && to != Pipe::mte1 && to != Pipe::fixpipe;
        case Pipe::mte1: return to != Pipe::scalar;
        case Pipe::mte3: return to != Pipe::cube;
        case Pipe::cube: return to != Pipe::mte3;
        default: return true;
    }
}

/// `guards` says what the flag protects; it is for people and has no effect.
struct Flag {
    Pipe from = Pipe::scalar;
    Pipe to = Pipe::scalar;
    Count id = 0;
    std::string_view guards;

    static constexpr bool only_orders = true;

    bool operator==(const Flag&) const = default;
    constexpr bool is(const Flag& other) const { return from == other.from && to == other.to && id == other.id; }

    void check(const InstructionRules& rules) const {
        rules.range("id", id, 0, flags_per_pipe_pair - 1);
        rules.require(from != to, "pipes", "must differ");
        rules.require(has_pipe(rules.core, from) && has_pipe(rules.core, to), "pipe", "is not in this kind of core");
        rules.require(has_flags(from, to), "pipes",
                      "have no flag in this direction: go through a third, or use BAR all");
    }

    void syntax(Syntax& text) {
        text.part("{}>{} {}", {Syntax::pipe(from), Syntax::pipe(to), &id});
        text.optional(!guards.empty(), " ({})", {&guards});
    }
};

/// Fires when the earlier work of `from` has finished. It does not hold up that pipe's later work.
struct SetFlag : Flag {
    static constexpr std::string_view mnemonic() { return "SET"; }
    constexpr Pipe runs_on() const { return from; }
};

struct WaitFlag : Flag {
    static constexpr std::string_view mnemonic() { return "WAIT"; }
    constexpr Pipe runs_on() const { return to; }
};

/// One value for each flag of a core.
template <class Value>
struct PerFlag : PerPipe<PerPipe<std::array<Value, flags_per_pipe_pair>>> {
    Value& of(const Flag& flag) { return (*this)[flag.from][flag.to][flag.id]; }
};

/// Later work starts when earlier work has finished: on one pipe, or without one on all.
struct Barrier {
    std::optional<Pipe> pipe;

    static constexpr bool only_orders = true;
    bool operator==(const Barrier&) const = default;
    static constexpr std::string_view mnemonic() { return "BAR"; }
    constexpr Pipe runs_on() const { return pipe.value_or(Pipe::scalar); }
    void check(const InstructionRules& rules) const {
        rules.require(pipe != Pipe::scalar, "pipe", "cannot be S, which needs no barrier");
    }

    void syntax(Syntax& text) {
        if (!text.optional(!pipe, "all", {})) text.part("{}", {Syntax::pipe(pipe.emplace(runs_on()))});
    }
};

/// `group` connects a cube core with its vector cores (mode 2). `chip` is a barrier among all cores of the launch that
/// are of the same kind as this one (mode 0); the 310P has no such flags, and there it stands for the vendor's barrier
/// in software. `pair` is a barrier between the two vector cores of a group (mode 1). A core has one counter for each
/// id, to which all scopes add.
enum class Scope : std::uint8_t { group, chip, pair };

constexpr Count cross_flag_count = 16;
constexpr Count max_pending_cross_sets = 15;

inline void check_cross_flag(Count id, Scope scope, const InstructionRules& rules) {
    rules.range("id", id, 0, cross_flag_count - 1);
    if (scope == Scope::chip)
        return rules.require(!rules.runs_in_rounds, "a barrier of the chip",
                             "needs a core for each group of the launch");
    rules.require(rules.chip.has_vector_cores, "a cross-core flag", only_on_a2);
    rules.require(rules.in_mixed_group, "a flag within a group", "needs a launch with cube and vector cores");
    if (scope == Scope::pair)
        rules.require(rules.has_vector_pair && rules.core == CoreKind::vector, "a barrier between vector cores",
                      "is for the two of one group");
}

inline void cross_flag_syntax(std::string_view& guards, Scope& scope, Syntax& text) {
    const bool whole_chip = scope == Scope::chip;
    if (text.optional(whole_chip && guards.empty(), " (chip)", {}) ||
        text.optional(whole_chip, " ({}; chip)", {&guards})) {
        scope = Scope::chip;
    } else {
        text.optional(!guards.empty(), " ({})", {&guards});
        text.words(", between vector cores", scope, Scope::pair);
    }
}

/// Fires when the earlier work of `pipe` has finished.
struct CrossSet {
    Pipe pipe = Pipe::scalar;
    Count id = 0;
    std::string_view guards;
    Scope scope = Scope::group;

    static constexpr bool only_orders = true;
    bool operator==(const CrossSet&) const = default;
    static constexpr std::string_view mnemonic() { return "XSET"; }
    constexpr Pipe runs_on() const { return pipe; }
    void check(const InstructionRules& rules) const {
        check_cross_flag(id, scope, rules);
        rules.require(pipe != Pipe::scalar, "pipe", "cannot be S: name one whose work the flag follows");
    }

    void syntax(Syntax& text) {
        text.part("{} {}", {Syntax::pipe(pipe), &id});
        cross_flag_syntax(guards, scope, text);
    }
};

/// Stops all further issue on its core.
struct CrossWait {
    Count id = 0;
    std::string_view guards;
    Scope scope = Scope::group;

    static constexpr bool only_orders = true;
    bool operator==(const CrossWait&) const = default;
    static constexpr std::string_view mnemonic() { return "XWAIT"; }
    static constexpr Pipe runs_on() { return Pipe::scalar; }
    void check(const InstructionRules& rules) const { check_cross_flag(id, scope, rules); }

    void syntax(Syntax& text) {
        text.part("{}", {&id});
        cross_flag_syntax(guards, scope, text);
    }
};

}  // namespace cubesim
