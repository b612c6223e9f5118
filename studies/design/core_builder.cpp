#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "model/isa/checked_program.hpp"
#include "model/text/line_parser.hpp"
#include "model/text/listing.hpp"
#include "studies/design/builder.hpp"

namespace cubesim::design {
namespace {

/// Where a buffer can lie, with the pipes that usually fill and empty it there.
struct BufferPlace {
    std::string_view name;
    Space space;
    Pipe producer;
    Pipe consumer;
};

constexpr auto buffer_places = std::to_array<BufferPlace>({
    {"L1", Space::l1, Pipe::mte2, Pipe::mte1},
    {"A1", Space::l1, Pipe::mte2, Pipe::mte1},
    {"B1", Space::l1, Pipe::mte2, Pipe::mte1},
    {"L0A", Space::l0a, Pipe::mte1, Pipe::cube},
    {"A2", Space::l0a, Pipe::mte1, Pipe::cube},
    {"L0B", Space::l0b, Pipe::mte1, Pipe::cube},
    {"B2", Space::l0b, Pipe::mte1, Pipe::cube},
    {"L0C", Space::l0c, Pipe::cube, Pipe::fixpipe},
    {"CO1", Space::l0c, Pipe::cube, Pipe::fixpipe},
    {"BT", Space::bias_table, Pipe::mte1, Pipe::cube},
    {"FB", Space::fixpipe_buffer, Pipe::fixpipe, Pipe::fixpipe},
    {"UB", Space::ub, Pipe::mte2, Pipe::vector},
    {"VECIN", Space::ub, Pipe::mte2, Pipe::vector},
    {"VECCALC", Space::ub, Pipe::vector, Pipe::vector},
    {"VECOUT", Space::ub, Pipe::vector, Pipe::mte3},
});

const BufferPlace& buffer_place_named(std::string_view name) {
    std::vector<std::string_view> names;
    for (const BufferPlace& place : buffer_places) {
        if (place.name == name) return place;
        names.push_back(place.name);
    }
    throw ProgramError("'{:.40}' is no place for a buffer; these are: {}", name, fmt::join(names, ", "));
}

}  // namespace

Pipe pipe_named(std::string_view name) {
    Pipe pipe = Pipe::scalar;
    LineParser text(name, 0, {});
    text.part("{}", {Syntax::pipe(pipe)});
    text.finish();
    return pipe;
}

CoreBuilder::CoreBuilder(ProgramBuilder& program, CoreKind kind)
    : program_(program), kind_(kind), code_(program.soc().family) {}

TensorView CoreBuilder::tile_that_fits(Space space, const Shape& shape, DType dtype, bool transposed, Count count) {
    if (!has_buffer(kind_, space)) throw ProgramError("this kind of core has no {}", name_of(space));
    const Shape stored = transposed ? Shape(shape.rbegin(), shape.rend()) : shape;
    TensorView tile = TensorView::laid_out(this, {space}, stored, dtype);
    if (transposed) tile = tile.turned();
    if (count < 1) throw ProgramError("a queue has at least one stage, not {}", count);
    const Bytes capacity = capacity_of(space, program_.soc());
    const Bytes left = capacity - memory_of(space).used();
    if (count > left / tile.extent) {
        throw ProgramError("{} overflows: {} x {} bytes for {} {} do not fit into the {} that are left of its {}",
                           name_of(space), count, tile.extent, name_of(dtype), shape_text(shape), left, capacity);
    }
    return tile;
}

TensorView CoreBuilder::buffer(std::string_view place, const Shape& shape, DType dtype, bool transposed) {
    const Space space = buffer_place_named(place).space;
    TensorView tile = tile_that_fits(space, shape, dtype, transposed, 1);
    tile.origin.offset = memory_of(space).take(tile.extent);
    return tile;
}

TensorView CoreBuilder::spare_strip(Elements rows) {
    if (spare_strip_.rows.size < rows) spare_strip_ = buffer("UB", {rows, fractal_rows}, DType::int32, false);
    return spare_strip_;
}

Queue& CoreBuilder::queue(const QueueOrder& order) {
    const BufferPlace& place = buffer_place_named(order.place);
    const TensorView tile = tile_that_fits(place.space, order.shape, order.dtype, order.transposed, order.stages);
    // A core without a fixpipe empties L0C through its vector unit.
    const Pipe usual_consumer = has_pipe(kind_, place.consumer) ? place.consumer : Pipe::vector;
    const auto [producer, consumer] = order.pipes.value_or(std::pair(place.producer, usual_consumer));
    const std::string name = as_free_text(order.name.empty() ? place.name : order.name.substr(0, 60));
    const Channel channel{producer, consumer, program_.keep(name + " ready"), program_.keep(name + " free")};
    return queues_.emplace_back(*this, channel, memory_of(place.space), tile, order.stages,
                                order.has_flags && producer != consumer);
}

void CoreBuilder::check_operand(const TensorView& view) const {
    if (view.owner != this && view.owner != &program_)
        throw ProgramError("{} belongs to another {}", view.text(), view.space() == Space::gm ? "program" : "core");
    if (view.rank == 3) throw ProgramError("{} is a stack: take one of its matrices", view.text());
}

void CoreBuilder::emit_text(std::string_view text) {
    LineParser line(program_.keep(std::string(text)), 0, program_.regions());
    const std::string_view mnemonic = line.name();
    parse_instruction(mnemonic, line, code_.batch());
}

void CoreBuilder::stamp(Count line) {
    const std::span fresh = std::span(code_.batch()).subspan(std::exchange(stamped_, code_.batch().size()));
    for (Instruction& instruction : fresh) instruction.line = line;
    program_.count_instructions(std::ssize(fresh));
}

std::vector<Instruction> CoreBuilder::finish() {
    for (Queue& queue : queues_) queue.drain();
    return std::move(code_.batch());
}

}  // namespace cubesim::design
