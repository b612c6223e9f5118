// cubesim.design.Core and Queue. Python calls these for every instruction, so nothing in Python wraps them.
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>

#include "base/numbers/elements.hpp"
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
    if constexpr (std::is_same_v<Argument, Queue>) core.require_live(argument);
}

/// Makes a method of `write`. Its instructions and its errors get the caller's line.
template <class Result, class Self, class... Arguments>
auto on_calling_line(std::function<Result(Self&, Arguments...)> write) {
    return [write = std::move(write)](Self& self, Arguments... arguments) -> Result {
        CoreBuilder& core = core_of(self);
        const Count line = calling_line(core.program());
        return with_located_errors(core.program(), line, [&]() -> Result {
            core.program().require_unfinished();
            check_if_operand(core, self);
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

Register register_named(std::string_view word) {
    Register name = Register::zero;
    read_word(word, &name);
    return name;
}

/// A register's name, or a number. An integer stays exact if `dtype` is of integers, and saturates.
Scalar scalar_from(nb::handle given, DType dtype) {
    if (nb::isinstance<nb::str>(given)) return register_named(nb::cast<std::string_view>(given));
    if (!is_float(dtype) && PyIndex_Check(given.ptr()) != 0) {
        std::int64_t value = 0;
        if (std::uint64_t word = 0; dtype == DType::uint64 && nb::try_cast(given, word)) return Scalar::of_bits(word);
        if (nb::try_cast(given, value)) return integer_scalar(integer_of(dtype, nearest_integer(dtype, value)));
    }
    float number = 0;
    if (!nb::try_cast(given, number)) throw nb::type_error("a scalar is a number, or the name of a register");
    return number;
}

/// Lane 0 is the integer's lowest bit.
LaneMask mask_from(nb::handle given) {
    if (given.is_none()) return {};
    const nb::object bits = nb::steal(PyNumber_Index(given.ptr()));
    if (!bits) throw nb::python_error();
    LaneMask mask;
    if (!nb::try_cast(bits >> nb::int_(64), mask.high)) throw ProgramError("a mask is an integer from 0 to 2^128 - 1");
    mask.low = PyLong_AsUnsignedLongLongMask(bits.ptr());
    return mask;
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
        [](CoreBuilder& self, std::string_view place, const Shape& shape, nb::handle dtype, bool transposed,
           std::optional<Bytes> at) { return self.named_buffer(place, shape, dtype_from(dtype), transposed, at); },
        "place"_a, "shape"_a, "dtype"_a, nb::kw_only(), "transposed"_a = false, "at"_a = nb::none());
    def_writer(
        core, "queue",
        [](CoreBuilder& self, std::string_view place, const Shape& shape, nb::handle dtype, Count stages,
           bool transposed, bool flags, const std::optional<std::pair<std::string, std::string>>& pipes,
           std::string_view name, std::optional<Bytes> at) {
            design::QueueOrder order{place, shape, dtype_from(dtype), stages, transposed, flags, std::nullopt,
                                     name,  at};
            if (pipes) order.pipes = {pipe_named(pipes->first), pipe_named(pipes->second)};
            return &self.queue(order);
        },
        "place"_a, "shape"_a, "dtype"_a, "stages"_a = 1, nb::kw_only(), "transposed"_a = false, "flags"_a = true,
        "pipes"_a = nb::none(), "name"_a = "", "at"_a = nb::none(), nb::rv_policy::reference_internal);
    def_writer(
        core, "release",
        [](CoreBuilder& self, std::string_view place, const std::optional<TensorView>& keep) {
            self.release(place, keep);
        },
        "place"_a = "UB", nb::kw_only(), "keep"_a = nb::none());
}

/// True for the start of one of the cube's tables, or a buffer in it.
using TableOrFlag = std::variant<bool, TensorView>;

std::optional<Bytes> offset_in_table(const CoreBuilder& core, Space table, const TableOrFlag& given) {
    const auto* view = std::get_if<TensorView>(&given);
    if (view == nullptr) return std::get<bool>(given) ? std::optional<Bytes>(0) : std::nullopt;
    core.check_operand(*view);
    if (view->space() != table) throw ProgramError("{} is not in {}", view->text(), name_of(table));
    return view->start().offset;
}

void bind_moves_and_cube(nb::class_<CoreBuilder>& core) {
    def_writer(
        core, "copy",
        [](CoreBuilder& self, View dst, View src, bool bypass_l2, bool atomic,
           const std::optional<std::tuple<Elements, Elements, double>>& pad) {
            CopyOptions options{.add_as = atomic ? std::optional(dst.dtype) : std::nullopt};
            if (pad) {
                if (atomic) throw ProgramError("only a load is padded, and only a store is atomic");
                const auto [left, right, value] = *pad;
                const auto bits =
                    is_float(dst.dtype) ? float_bits(dst.dtype, value) : nearest_integer(dst.dtype, value);
                options.padding = {left, right, static_cast<std::uint32_t>(bits)};
            }
            self.copy(dst, src.with(&TensorView::bypass_l2, bypass_l2), options);
        },
        "dst"_a, "src"_a, nb::kw_only(), "bypass_l2"_a = false, "atomic"_a = false, "pad"_a = nb::none());
    def_writer(
        core, "mmad",
        [](CoreBuilder& self, View c, View a, View b, bool accumulate, const TableOrFlag& bias, Count unit_flag) {
            const std::optional<Bytes> biases = offset_in_table(self, Space::bias_table, bias);
            if (unit_flag != 0 && unit_flag != 2 && unit_flag != 3) throw ProgramError("unit_flag is 0, 2 or 3");
            if (accumulate && biases) throw ProgramError("sums start from L0C or from the bias, not from both");
            const SumsFrom start = accumulate ? SumsFrom::l0c : biases ? SumsFrom::bias_table : SumsFrom::zero;
            self.tile_mmad(c, a, b, {start, static_cast<UnitFlag>(unit_flag), biases.value_or(0)});
        },
        "c"_a, "a"_a, "b"_a, nb::kw_only(), "accumulate"_a = false, "bias"_a = false, "unit_flag"_a = 0);
    def_writer(
        core, "fixpipe",
        [](CoreBuilder& self, View dst, View src, bool unit_flag, bool atomic, const TableOrFlag& per_channel,
           bool relu) {
            const std::optional<Bytes> words = offset_in_table(self, Space::fixpipe_buffer, per_channel);
            self.fixpipe(dst, src, {words.has_value(), unit_flag, atomic, relu, words.value_or(0)});
        },
        "dst"_a, "src"_a, nb::kw_only(), "unit_flag"_a = false, "atomic"_a = false, "per_channel"_a = false,
        "relu"_a = false);
}

std::string method_name(VectorOpcode opcode) {
    switch (opcode) {
        case VectorOpcode::bit_and: return "and_";
        case VectorOpcode::bit_or: return "or_";
        case VectorOpcode::bit_not: return "not_";
        case VectorOpcode::shift_left: return "shift_left";
        case VectorOpcode::shift_right: return "shift_right";
        case VectorOpcode::leaky_relu: return "leaky_relu";
        default: return lower_case(row_of(opcode).name);
    }
}

void write_lanewise(CoreBuilder& core, Lanewise what, View dst, View a, View b, nb::handle mask) {
    what.mask = mask_from(mask);
    core.lanewise(what, dst, a, b, what.mask.is_full() ? By::fewest : By::repeats);
}

/// Each opcode is a method, with the operands of its form.
void bind_vector_opcode(nb::class_<CoreBuilder>& core, VectorOpcode opcode) {
    const std::string name = method_name(opcode);
    const auto def_masked = [&](auto write, const auto&... operands) {
        def_writer(core, name.c_str(), write, "dst"_a, operands..., nb::kw_only(), "mask"_a = nb::none());
    };
    const auto with_scalar = [opcode](CoreBuilder& self, View dst, View src, nb::handle scalar, nb::handle mask) {
        write_lanewise(self, {.opcode = opcode, .scalar = scalar_from(scalar, dst.dtype)}, dst, src, src, mask);
    };
    const auto fill = [with_scalar](CoreBuilder& self, View dst, nb::handle scalar, nb::handle mask) {
        with_scalar(self, dst, dst, scalar, mask);
    };
    const auto binary = [opcode](CoreBuilder& self, View dst, View a, View b, nb::handle mask) {
        write_lanewise(self, {.opcode = opcode}, dst, a, b, mask);
    };
    const auto unary = [binary](CoreBuilder& self, View dst, View src, nb::handle mask) {
        binary(self, dst, src, src, mask);
    };
    const auto convert = [opcode](CoreBuilder& self, View dst, View src, std::string_view rounding, nb::handle scale,
                                  nb::handle mask) {
        Lanewise what{.opcode = opcode, .scales = !scale.is_none()};
        if (what.scales) what.scalar = scalar_from(scale, dst.dtype);
        read_word(rounding, Syntax::one_of(what.rounding, rounding_names));
        write_lanewise(self, what, dst, src, src, mask);
    };
    const auto spread = [opcode](CoreBuilder& self, View dst, View src) { return self.brcb(dst, src, opcode); };
    const auto reduce = [opcode](CoreBuilder& self, View dst, View src) { self.reduce(opcode, dst, src); };
    const auto find = [opcode](CoreBuilder& self, View dst, View src, bool index) {
        self.reduce(opcode, dst, src, index);
    };
    switch (row_of(opcode).form) {
        case VectorForm::convert:
            return def_writer(core, name.c_str(), convert, "dst"_a, "src"_a, "round"_a = "even", nb::kw_only(),
                              "scale"_a = nb::none(), "mask"_a = nb::none());
        case VectorForm::unary:
        case VectorForm::copy: return def_masked(unary, "src"_a);
        case VectorForm::binary: return def_masked(binary, "a"_a, "b"_a);
        case VectorForm::with_scalar: return def_masked(with_scalar, "src"_a, "scalar"_a);
        case VectorForm::fill: return def_masked(fill, "scalar"_a);
        case VectorForm::spread: return def_writer(core, name.c_str(), spread, "dst"_a, "src"_a);
        case VectorForm::reduce:
            if (row_of(opcode).as_tree || row_of(opcode).over != ReduceOver::repeat)
                return def_writer(core, name.c_str(), reduce, "dst"_a, "src"_a);
            return def_writer(core, name.c_str(), find, "dst"_a, "src"_a, nb::kw_only(), "index"_a = false);
    }
}

void bind_scalar_unit(nb::class_<CoreBuilder>& core) {
    def_writer(
        core, "scalar", [](CoreBuilder& self, Count instructions) { self.emit(ScalarWork{instructions}); },
        "instructions"_a);
    def_writer(
        core, "get_value",
        [](CoreBuilder& self, std::string_view name, View src) { self.get_value(register_named(name), src); },
        "register"_a, "src"_a);
    def_writer(
        core, "set_value",
        [](CoreBuilder& self, View dst, nb::handle scalar) { self.set_value(dst, scalar_from(scalar, dst.dtype)); },
        "dst"_a, "scalar"_a);
    def_writer(core, "flush", [](CoreBuilder& self) { self.emit(ScalarFlush{}); });
    def_writer(core, "emit", [](CoreBuilder& self, std::string_view text) { self.emit_text(text); }, "text"_a);
    def_writer(
        core, "address", [](CoreBuilder& self, View view) { return describe(view.start(), self.program().regions()); },
        "tensor"_a);
}

Flag flag_between(std::string_view source, std::string_view target, Count id) {
    if (id < 0 || id >= flags_per_pipe_pair) throw ProgramError("a flag's id is 0 to {}", flags_per_pipe_pair - 1);
    return {pipe_named(source), pipe_named(target), id};
}

Scope scope_from(bool chip, bool pair) {
    if (chip && pair) throw ProgramError("a flag is among all cores of a kind, or between a pair, but not both");
    return chip ? Scope::chip : pair ? Scope::pair : Scope::group;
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
        [](CoreBuilder& self, std::string_view pipe, Count id, bool chip, bool pair) {
            self.emit(CrossSet{.pipe = pipe_named(pipe), .id = id, .scope = scope_from(chip, pair)});
        },
        "pipe"_a, "id"_a, nb::kw_only(), "chip"_a = false, "pair"_a = false);
    def_writer(
        core, "cross_wait",
        [](CoreBuilder& self, Count id, bool chip, bool pair) {
            self.emit(CrossWait{.id = id, .scope = scope_from(chip, pair)});
        },
        "id"_a, nb::kw_only(), "chip"_a = false, "pair"_a = false);
}

}  // namespace

void bind_design_cores(nb::module_& module) {
    bind_queue(module);
    nb::class_<CoreBuilder> core(module, "Core");
    bind_buffers(core);
    bind_moves_and_cube(core);
    for (std::size_t row = 0; row < vector_opcodes.size(); ++row)
        bind_vector_opcode(core, static_cast<VectorOpcode>(row));
    def_writer(
        core, "gather", [](CoreBuilder& self, View dst, View src, View offsets) { self.gather_at(dst, src, offsets); },
        "dst"_a, "src"_a, "offsets"_a);
    bind_scalar_unit(core);
    bind_flags(core);
}

}  // namespace cubesim::python
