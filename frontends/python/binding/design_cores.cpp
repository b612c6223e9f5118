// cubesim.design.Core and Queue. Python calls these for every instruction, so nothing in Python wraps them.
#include <nanobind/stl/variant.h>

#include "base/text.hpp"
#include "frontends/python/binding/design.hpp"
#include "model/text/line_parser.hpp"
#include "model/text/listing.hpp"

namespace cubesim::python {
namespace {

using design::CoreBuilder;
using design::pipe_named;
using View = const TensorView&;
using nb::literals::operator""_a;

CoreBuilder& core_of(CoreBuilder& core) { return core; }
CoreBuilder& core_of(Queue& queue) { return static_cast<CoreBuilder&>(queue.core()); }

template <class Argument>
void check_if_operand(const CoreBuilder& core, const Argument& argument) {
    if constexpr (std::is_same_v<Argument, TensorView>) core.check_operand(argument);
}

/// Makes a method of `write`. Its instructions and its errors get the caller's line.
template <class Result, class Self, class... Arguments>
auto on_calling_line(std::function<Result(Self&, Arguments...)> write) {
    return [write = std::move(write)](Self& self, Arguments... arguments) -> Result {
        CoreBuilder& core = core_of(self);
        const Count line = calling_line(core.program());
        return with_located_errors(core.program(), line, [&]() -> Result {
            core.program().require_unfinished();
            (check_if_operand(core, arguments), ...);
            if constexpr (std::is_void_v<Result>) {
                write(self, arguments...);
                core.stamp(line);
            } else {
                Result result = write(self, arguments...);
                core.stamp(line);
                return result;
            }
        });
    };
}

template <class Self, class Write, class... Extras>
void def_writer(nb::class_<Self>& type, const char* name, Write write, const Extras&... extras) {
    type.def(name, on_calling_line(std::function(std::move(write))), extras...);
}

/// A register or a rounding mode, as a program's text has it.
void read_word(std::string_view word, const Syntax::Operand& field) {
    LineParser text(word, 0, {});
    text.part("{}", {field});
    text.finish();
}

using NumberOrRegister = std::variant<float, std::string_view>;

Scalar scalar_from(const NumberOrRegister& given) {
    if (const auto* number = std::get_if<float>(&given)) return *number;
    Register name = Register::zero;
    read_word(std::get<std::string_view>(given), &name);
    return name;
}

void bind_queue(nb::module_& module) {
    nb::class_<Queue> queue(module, "Queue");
    def_writer(
        queue, "alloc",
        [](Queue& self, const std::optional<Shape>& shape) {
            return shape ? design::checked_alloc(self, *shape) : self.alloc();
        },
        "shape"_a = nb::none());
    def_writer(queue, "enque", [](Queue& self) { self.enque(); });
    def_writer(queue, "deque", [](Queue& self) { return self.deque(); });
    def_writer(queue, "free", [](Queue& self) { self.free(); });
}

void bind_buffers(nb::class_<CoreBuilder>& core) {
    def_writer(
        core, "buffer",
        [](CoreBuilder& self, std::string_view place, const Shape& shape, nb::handle dtype, bool transposed) {
            return self.named_buffer(place, shape, dtype_from(dtype), transposed);
        },
        "place"_a, "shape"_a, "dtype"_a, nb::kw_only(), "transposed"_a = false);
    def_writer(
        core, "queue",
        [](CoreBuilder& self, std::string_view place, const Shape& shape, nb::handle dtype, Count stages,
           bool transposed, bool flags, const std::optional<std::pair<std::string, std::string>>& pipes,
           std::string_view name) {
            design::QueueOrder order{place, shape, dtype_from(dtype), stages, transposed, flags, std::nullopt, name};
            if (pipes) order.pipes = {pipe_named(pipes->first), pipe_named(pipes->second)};
            return &self.queue(order);
        },
        "place"_a, "shape"_a, "dtype"_a, "stages"_a = 1, nb::kw_only(), "transposed"_a = false, "flags"_a = true,
        "pipes"_a = nb::none(), "name"_a = "", nb::rv_policy::reference_internal);
}

void bind_moves_and_cube(nb::class_<CoreBuilder>& core) {
    def_writer(
        core, "copy",
        [](CoreBuilder& self, View dst, View src, bool bypass_l2, bool atomic) {
            self.copy(dst, src.with(&TensorView::bypass_l2, bypass_l2),
                      {.add_as = atomic ? std::optional(dst.dtype) : std::nullopt});
        },
        "dst"_a, "src"_a, nb::kw_only(), "bypass_l2"_a = false, "atomic"_a = false);
    def_writer(
        core, "mmad",
        [](CoreBuilder& self, View c, View a, View b, bool accumulate, bool bias, Count unit_flag) {
            if (unit_flag != 0 && unit_flag != 2 && unit_flag != 3) throw ProgramError("unit_flag is 0, 2 or 3");
            if (accumulate && bias) throw ProgramError("sums start from L0C or from the bias, not from both");
            const SumsFrom start = accumulate ? SumsFrom::l0c : bias ? SumsFrom::bias_table : SumsFrom::zero;
            self.tile_mmad(c, a, b, {start, static_cast<UnitFlag>(unit_flag)});
        },
        "c"_a, "a"_a, "b"_a, nb::kw_only(), "accumulate"_a = false, "bias"_a = false, "unit_flag"_a = 0);
    def_writer(
        core, "fixpipe",
        [](CoreBuilder& self, View dst, View src, bool unit_flag, bool atomic, bool per_channel) {
            self.fixpipe(dst, src, {.per_channel = per_channel, .unit_flag = unit_flag, .atomic = atomic});
        },
        "dst"_a, "src"_a, nb::kw_only(), "unit_flag"_a = false, "atomic"_a = false, "per_channel"_a = false);
}

/// Each opcode is a method of its name in lower case, with the operands of its form.
void bind_vector_opcode(nb::class_<CoreBuilder>& core, VectorOpcode opcode) {
    const std::string lower = opcode == VectorOpcode::bit_or ? "or_" : lower_case(row_of(opcode).name);
    const char* name = lower.c_str();
    const auto with_scalar = [opcode](CoreBuilder& self, View dst, View src, const NumberOrRegister& scalar) {
        self.with_scalar(opcode, dst, src, scalar_from(scalar), By::fewest);
    };
    const auto fill = [with_scalar](CoreBuilder& self, View dst, const NumberOrRegister& scalar) {
        with_scalar(self, dst, dst, scalar);
    };
    const auto binary = [opcode](CoreBuilder& self, View dst, View a, View b) {
        self.binary(opcode, dst, a, b, By::fewest);
    };
    const auto unary = [binary](CoreBuilder& self, View dst, View src) { binary(self, dst, src, src); };
    const auto convert = [opcode](CoreBuilder& self, View dst, View src, std::string_view rounding) {
        static constexpr auto rounding_names =
            std::to_array<std::string_view>({"even", "away", "floor", "ceil", "trunc"});
        Lanewise op{.opcode = opcode};
        read_word(rounding, Syntax::one_of(op.rounding, rounding_names));
        self.lanewise(op, dst, src, src, By::fewest);
    };
    const auto spread = [opcode](CoreBuilder& self, View dst, View src) { return self.brcb(dst, src, opcode); };
    const auto reduce = [opcode](CoreBuilder& self, View dst, View src) { self.reduce(opcode, dst, src); };
    switch (row_of(opcode).form) {
        case VectorForm::convert: return def_writer(core, name, convert, "dst"_a, "src"_a, "round"_a = "even");
        case VectorForm::unary:
        case VectorForm::copy: return def_writer(core, name, unary, "dst"_a, "src"_a);
        case VectorForm::binary: return def_writer(core, name, binary, "dst"_a, "a"_a, "b"_a);
        case VectorForm::with_scalar: return def_writer(core, name, with_scalar, "dst"_a, "src"_a, "scalar"_a);
        case VectorForm::fill: return def_writer(core, name, fill, "dst"_a, "scalar"_a);
        case VectorForm::spread: return def_writer(core, name, spread, "dst"_a, "src"_a);
        case VectorForm::reduce: return def_writer(core, name, reduce, "dst"_a, "src"_a);
    }
}

void bind_scalar_unit(nb::class_<CoreBuilder>& core) {
    def_writer(
        core, "scalar", [](CoreBuilder& self, Count instructions) { self.emit(ScalarWork{instructions}); },
        "instructions"_a);
    def_writer(
        core, "get_value",
        [](CoreBuilder& self, std::string_view name, View src) { self.get_value(scalar_from(name).source, src); },
        "register"_a, "src"_a);
    def_writer(core, "emit", [](CoreBuilder& self, std::string_view text) { self.emit_text(text); }, "text"_a);
    def_writer(
        core, "address", [](CoreBuilder& self, View view) { return describe(view.start(), self.program().regions()); },
        "tensor"_a);
}

Flag flag_between(std::string_view source, std::string_view target, Count id) {
    if (id < 0 || id >= flags_per_pipe_pair) throw ProgramError("a flag's id is 0 to {}", flags_per_pipe_pair - 1);
    return {pipe_named(source), pipe_named(target), id};
}

void bind_flags(nb::class_<CoreBuilder>& core) {
    def_writer(
        core, "set_flag",
        [](CoreBuilder& self, std::string_view source, std::string_view target, std::optional<Count> id) {
            const Flag flag = flag_between(source, target, id.value_or(0));
            if (!id) return self.set(flag.from, flag.to, "").id;
            self.emit(SetFlag{flag});
            return flag.id;
        },
        "source"_a, "target"_a, "id"_a = nb::none());
    def_writer(
        core, "wait_flag",
        [](CoreBuilder& self, std::string_view source, std::string_view target, Count id) {
            self.wait(flag_between(source, target, id));
        },
        "source"_a, "target"_a, "id"_a);
    def_writer(
        core, "sync",
        [](CoreBuilder& self, std::string_view source, std::string_view target) {
            self.sync(pipe_named(source), pipe_named(target), "");
        },
        "source"_a, "target"_a);
    def_writer(
        core, "barrier",
        [](CoreBuilder& self, std::string_view pipe) {
            self.emit(pipe == "all" ? Barrier{} : Barrier{pipe_named(pipe)});
        },
        "pipe"_a = "all");
    def_writer(
        core, "cross_set",
        [](CoreBuilder& self, std::string_view pipe, Count id, bool chip) {
            self.emit(CrossSet{.pipe = pipe_named(pipe), .id = id, .scope = chip ? Scope::chip : Scope::group});
        },
        "pipe"_a, "id"_a, nb::kw_only(), "chip"_a = false);
    def_writer(
        core, "cross_wait",
        [](CoreBuilder& self, Count id, bool chip) {
            self.emit(CrossWait{.id = id, .scope = chip ? Scope::chip : Scope::group});
        },
        "id"_a, nb::kw_only(), "chip"_a = false);
}

}  // namespace

void bind_design_cores(nb::module_& module) {
    bind_queue(module);
    nb::class_<CoreBuilder> core(module, "Core");
    bind_buffers(core);
    bind_moves_and_cube(core);
    for (std::size_t row = 0; row < vector_opcodes.size(); ++row)
        bind_vector_opcode(core, static_cast<VectorOpcode>(row));
    bind_scalar_unit(core);
    bind_flags(core);
}

}  // namespace cubesim::python
