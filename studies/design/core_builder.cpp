#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "base/error.hpp"
#include "model/isa/checked_program.hpp"
#include "model/text/line_parser.hpp"
#include "model/text/listing.hpp"
#include "studies/design/builder.hpp"

namespace cubesim::design {
namespace {

/// The names of memories, and of Ascend C's positions.
struct BufferPlace {
    std::string_view name;
    Position position;
};

constexpr auto buffer_places = std::to_array<BufferPlace>({
    {"L1", position::l1},
    {"A1", position::l1},
    {"B1", position::l1},
    {"L0A", {Space::l0a, Pipe::mte1, Pipe::cube}},
    {"A2", {Space::l0a, Pipe::mte1, Pipe::cube}},
    {"L0B", {Space::l0b, Pipe::mte1, Pipe::cube}},
    {"B2", {Space::l0b, Pipe::mte1, Pipe::cube}},
    {"L0C", {Space::l0c, Pipe::cube, Pipe::fixpipe}},
    {"CO1", {Space::l0c, Pipe::cube, Pipe::fixpipe}},
    {"BT", {Space::bias_table, Pipe::mte1, Pipe::cube}},
    {"FB", {Space::fixpipe_buffer, Pipe::fixpipe, Pipe::fixpipe}},
    {"UB", position::vecin},
    {"VECIN", position::vecin},
    {"VECCALC", {Space::ub, Pipe::vector, Pipe::vector}},
    {"VECOUT", position::vecout},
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
    : AiCore(program.soc().family), program_(program), kind_(kind) {
    for (std::size_t space = 0; space < capacity_.size(); ++space)
        capacity_[space] = capacity_of(static_cast<Space>(space), program.soc());
}

TensorType CoreBuilder::type_in(Space space, const Shape& shape, DType dtype, bool transposed) const {
    if (!has_buffer(kind_, space)) throw ProgramError("this kind of core has no {}", name_of(space));
    TensorType type = checked_type(space, shape, dtype);
    type.transposed = transposed && checked_transpose(TensorView::at({space}, type)).transposed;
    return type;
}

/// Buffers without an address go after all that there are.
template <class Allocate>
decltype(auto) CoreBuilder::placed(Space space, std::optional<Bytes> at, Allocate allocate) {
    if (!at) return allocate();
    const Bytes capacity = capacity_of(space, program_.soc());
    if (*at < 0 || *at >= capacity || *at % alignment_of(space) != 0) {
        throw ProgramError("an address in {} is a multiple of {} below {}, not {}", name_of(space), alignment_of(space),
                           capacity, *at);
    }
    const Bytes before = used(space);
    move_free_memory(space, *at);
    try {
        decltype(auto) made = allocate();
        move_free_memory(space, std::max(before, used(space)));
        return made;
    } catch (const ProgramError&) {
        move_free_memory(space, before);
        throw;
    }
}

TensorView CoreBuilder::named_buffer(std::string_view place, const Shape& shape, DType dtype, bool transposed,
                                     std::optional<Bytes> at) {
    const Space space = buffer_place_named(place).position.space;
    const TensorType type = type_in(space, shape, dtype, transposed);
    return placed(space, at, [&] { return buffer(space, type); });
}

Queue& CoreBuilder::queue(const QueueOrder& order) {
    Position where = buffer_place_named(order.place).position;
    const TensorType type = type_in(where.space, order.shape, order.dtype, order.transposed);
    if (order.stages < 1) throw ProgramError("a queue has at least one stage, not {}", order.stages);
    if (where.space == Space::l0c) where = position::l0c(chip);
    if (order.pipes) std::tie(where.producer, where.consumer) = *order.pipes;
    const std::string name = as_free_text(order.name.empty() ? order.place : order.name.substr(0, 60));
    const FlagNames names{program_.keep(name + " ready"), program_.keep(name + " free")};
    const QueueOptions options{.stages = order.stages,
                               .has_flags = order.has_flags && where.producer != where.consumer};
    return placed(where.space, order.at,
                  [&]() -> Queue& { return queues_.emplace_back(*this, where, names, type, options); });
}

void CoreBuilder::release(std::string_view place, const std::optional<TensorView>& kept) {
    const Space space = buffer_place_named(place).position.space;
    if (kept) check_operand(*kept);
    if (kept && kept->space() != space) throw ProgramError("{} is not in {}", kept->text(), name_of(space));
    const Bytes first = kept ? kept->end : 0;
    for (Queue& queue : queues_) {
        const TensorView& tile = queue.tile();
        if (tile.space() != space || tile.origin.offset + (tile.end - tile.origin.offset) * queue.stages() <= first)
            continue;
        queue.drain();
        ended_.insert(&queue);
    }
    move_free_memory(space, first);
}

void CoreBuilder::require_live(const Queue& queue) const {
    if (ended_.contains(&queue))
        throw ProgramError("the queue of {} ended when its memory was released", queue.tile().text());
}

void CoreBuilder::check_operand(const TensorView& view) const {
    if (view.owner != static_cast<const AiCore*>(this) && view.owner != &program_)
        throw ProgramError("{} belongs to another {}", view.text(), view.space() == Space::gm ? "program" : "core");
    if (view.rank == 3) throw ProgramError("{} is a stack: take one of its matrices", view.text());
}

void CoreBuilder::emit_text(std::string_view text) {
    LineParser line(program_.keep(std::string(text)), 0, program_.regions());
    const std::string_view mnemonic = line.name();
    parse_instruction(mnemonic, line, batch());
}

void CoreBuilder::stamp(Count line) {
    const std::span fresh = std::span(batch()).subspan(std::exchange(stamped_, batch().size()));
    for (Instruction& instruction : fresh) instruction.line = line;
    program_.count_instructions(std::ssize(fresh));
}

std::vector<Instruction> CoreBuilder::finish() {
    for (Queue& queue : queues_) queue.drain();
    return std::move(batch());
}

}  // namespace cubesim::design
