// What a call runs on the chip: launches of instruction streams over regions of global memory.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/generator.hpp"
#include "base/shape.hpp"
#include "model/isa/instruction.hpp"
#include "model/numbers/nz_layout.hpp"

namespace cubesim {

enum class Role : std::uint8_t {
    weight,      ///< an input that has long been in memory
    activation,  ///< an input that the previous operator has just written
    staged,      ///< written by one launch for the next
    workspace,   ///< written and read again within a launch
    output,
};

constexpr auto role_names = std::to_array<std::string_view>({"weight", "activation", "staged", "workspace", "output"});

/// A named tensor in global memory.
struct Region {
    std::string name;
    Role role = Role::weight;
    MatrixShape shape;
    Format format = Format::nd;
    std::optional<DType> dtype;  ///< with `dimensions`, how a user sees its bytes, if that is known
    Shape dimensions;            ///< as ND, whatever the format
    Count line = 0;              ///< where a text or a builder declared it

    Bytes bytes() const { return shape.bytes(format); }
    bool is_input() const { return role == Role::weight || role == Role::activation; }
};

/// One core's instructions, produced a block of the output at a time. The reader empties each batch. Batches
/// that differ only in their offsets in global memory are checked and costed once, so cut them where the kernel
/// repeats.
using Stream = Generator<std::vector<Instruction>>;

/// Instructions that already exist. `owner` keeps them, and the text of their `guards`, alive.
Stream stored_stream(std::span<const Instruction> instructions, std::shared_ptr<const void> owner);

/// Reads a stream unchecked, as a listing does.
class StreamReader {
public:
    explicit StreamReader(Stream stream) : stream_(std::move(stream)) {}

    /// Null at the end of the stream.
    const Instruction* peek() {
        while (next_ == end_) {
            if (batch_ != nullptr) batch_->clear();
            batch_ = stream_.next();
            if (batch_ == nullptr) return nullptr;
            next_ = batch_->data();
            end_ = next_ + batch_->size();
        }
        return next_;
    }
    void advance() { ++next_; }

private:
    Stream stream_;
    std::vector<Instruction>* batch_ = nullptr;
    const Instruction* next_ = nullptr;
    const Instruction* end_ = nullptr;
};

/// One task of the profiler. A group is a cube core followed by the vector cores launched with it, or a single core:
/// a launch without cube cores has one vector core in each group.
struct Launch {
    std::string name;
    Count groups = 1;
    std::vector<CoreKind> members;
    std::function<Stream(Count group, std::size_t member)> stream;
    Count line = 0;  ///< where a text or a builder declared it

    /// As the vendor's traces name it: "core3.veccore0".
    std::string core_name(Count group, std::size_t member) const;
};

struct Program {
    std::vector<Region> regions;
    std::vector<Launch> launches;
    std::size_t main_launch = 0;  ///< the others convert layouts for it
};

}  // namespace cubesim
