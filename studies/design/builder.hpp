// A program that a user's code writes, tensor by tensor and core by core. The methods throw ProgramError.
#pragma once

#include <deque>
#include <memory>
#include <set>
#include <string>

#include "kernels/plan.hpp"
#include "kernels/toolkit/api/queue.hpp"

namespace cubesim::design {

class ProgramBuilder;

/// A queue's buffers, and how they are handed on.
struct QueueOrder {
    std::string_view place;  ///< a buffer, such as "L0A", or Ascend C's position, such as "A2"
    Shape shape;
    DType dtype = DType::int8;
    Count stages = 1;
    bool transposed = false;
    bool has_flags = true;
    std::optional<std::pair<Pipe, Pipe>> pipes;  ///< the producer and the consumer, if not those of the place
    std::string_view name;                       ///< for its flags; by default that of the place
    std::optional<Bytes> at;
};

/// The kernel API, with a user's names and sizes checked, and a source line for each instruction.
class CoreBuilder : public AiCore {
public:
    CoreBuilder(ProgramBuilder& program, CoreKind kind);

    ProgramBuilder& program() const { return program_; }
    CoreKind kind() const { return kind_; }

    TensorView named_buffer(std::string_view place, const Shape& shape, DType dtype, bool transposed,
                            std::optional<Bytes> at);
    Queue& queue(const QueueOrder& order);

    /// Hands a memory out again: all of it, or all that lies after `kept`. The queues there end.
    void release(std::string_view place, const std::optional<TensorView>& kept);
    void require_live(const Queue& queue) const;

    /// Refuses another core's buffer, another program's tensor, and a stack of matrices.
    void check_operand(const TensorView& view) const;

    /// Any instruction, in the syntax of a program's text.
    void emit_text(std::string_view text);

    /// Gives this line to the instructions that have none yet.
    void stamp(Count line);

    /// The stream, ended by the WAITs that its queues still owe.
    std::vector<Instruction> finish();

private:
    TensorType type_in(Space space, const Shape& shape, DType dtype, bool transposed) const;
    template <class Allocate>
    decltype(auto) placed(Space space, std::optional<Bytes> at, Allocate allocate);

    ProgramBuilder& program_;
    CoreKind kind_;
    std::deque<Queue> queues_;
    std::set<const Queue*> ended_;
    std::size_t stamped_ = 0;
};

/// A source line is numbered lines_per_file * file + line, so those of the first file keep their own numbers.
constexpr Count lines_per_file = 1'000'000;

class ProgramBuilder {
public:
    /// With `auto_sync`, vector cores get the flags and barriers that the vendor's compiler adds.
    explicit ProgramBuilder(Soc soc, bool auto_sync = false);
    ProgramBuilder(const ProgramBuilder&) = delete;
    ProgramBuilder& operator=(const ProgramBuilder&) = delete;

    const Soc& soc() const { return soc_; }
    std::span<const Region> regions() const { return program_.regions; }
    const std::vector<std::string>& files() const { return files_; }
    Count line_number(std::string_view file, Count line);

    TensorView tensor(std::string_view name, std::string_view role, const Shape& shape, DType dtype, Format format,
                      Count line);

    /// The cores of a new launch, group by group. `vectors` is for each cube core, or without those for the launch.
    std::vector<CoreBuilder*> launch(std::string_view name, Count cubes, Count vectors, Count line);

    /// A copy of the text that lives as long as the program's streams.
    std::string_view keep(std::string text) { return *streams_->texts.insert(std::move(text)).first; }

    void count_instructions(Count more);
    void require_unfinished() const;

    /// Nothing can be added afterwards.
    SharedPlan finish(std::string title);

private:
    struct Streams {
        std::set<std::string> texts;
        std::vector<std::vector<Instruction>> cores;
    };

    void add_automatic_sync();

    Soc soc_;
    bool auto_sync_;
    Program program_;
    std::deque<CoreBuilder> cores_;
    std::shared_ptr<Streams> streams_ = std::make_shared<Streams>();
    std::vector<std::string> files_;
    Count instructions_ = 0;
    bool finished_ = false;
};

// The steps from one view to another, with the user's sizes checked.
TensorView checked_slice(const TensorView& view, Span rows, Span columns);
TensorView checked_transpose(const TensorView& view);
/// Other elements over the same bytes, from the element at `offset` on.
TensorView checked_view(const TensorView& view, const Shape& shape, DType dtype, Elements offset);
TensorView checked_alloc(Queue& queue, const Shape& shape);
/// Refuses what `space` cannot hold.
TensorType checked_type(Space space, const Shape& shape, DType dtype);

/// "MTE2", "V" and so on, as a program's text has them.
Pipe pipe_named(std::string_view name);

}  // namespace cubesim::design
