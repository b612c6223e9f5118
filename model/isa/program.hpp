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
    allocation,  ///< memory that may be read, written, or written in part
};

constexpr auto role_names =
    std::to_array<std::string_view>({"weight", "activation", "staged", "workspace", "output", "allocation"});

/// A named tensor in global memory.
struct Region {
    std::string name;
    Role role = Role::weight;
    MatrixShape shape;
    Format format = Format::nd;
    std::optional<DType> dtype;  ///< with `dimensions`, how a user sees its bytes, if that is known
    Shape dimensions;            ///< as ND, whatever the format
    Count line = 0;              ///< where a text or a builder declared it
    bool in_l2 = false;          ///< an allocation starts there like an activation, and otherwise in DRAM

    Bytes bytes() const { return shape.bytes(format); }
    /// One that no instruction can write.
    bool is_input() const { return role == Role::weight || role == Role::activation; }
};

class BlockCache;
struct NamedBlock;

/// A block of instructions, which its reader takes away. Blocks that differ only in their offsets in global memory are
/// checked and costed once. If a stream names its blocks, it also need write each only once, for all of its launch.
struct Batch {
    std::vector<Instruction> instructions;
    std::vector<Count> name;      ///< all that the instructions depend on but `origins`; empty for none
    std::vector<Bytes> origins;   ///< of a named block: for each region, where its offsets count from
    std::vector<Count> state;     ///< of a named block: what it leaves behind in the kernel
    BlockCache* known = nullptr;  ///< set by a reader that keeps blocks
    const NamedBlock* recalled = nullptr;

    /// Whether the reader knows a block of this name. If so, the batch stands for that block, and has its `state`.
    bool recall();
};

/// One core's instructions, produced a block of the output at a time.
using Stream = Generator<Batch>;

/// Instructions that already exist. `owner` keeps them, and the text of their `guards`, alive.
Stream stored_stream(std::span<const Instruction> instructions, std::shared_ptr<const void> owner);

/// Reads a stream unchecked, as a listing does. It keeps no blocks, so the stream writes every one.
class StreamReader {
public:
    explicit StreamReader(Stream stream) : stream_(std::move(stream)) {}

    /// Null at the end of the stream.
    const Instruction* peek() {
        for (; next_ == code_.size(); next_ = 0) {
            Batch* batch = stream_.next();
            if (batch == nullptr) return nullptr;
            code_ = std::exchange(batch->instructions, {});
        }
        return &code_[next_];
    }
    void advance() { ++next_; }

private:
    Stream stream_;
    std::vector<Instruction> code_;
    std::size_t next_ = 0;
};

constexpr Count max_launch_groups = 4096;

/// One task of the profiler. A group is a cube core followed by the vector cores launched with it, or a single core:
/// a launch without cube cores has one vector core in each group. Groups for which the chip has no cores wait for
/// earlier ones to end.
struct Launch {
    std::string name;
    Count groups = 1;
    std::vector<CoreKind> members;
    std::function<Stream(Count group, std::size_t member)> stream;
    Count line = 0;  ///< where a text or a builder declared it

    /// As the vendor's traces name it: "core3.veccore0".
    std::string core_name(Count group, std::size_t member) const;
};

/// Joins the places of a chain of calls, innermost first: "tile.h:12 < kernel.asc:40".
constexpr std::string_view called_from = " < ";

struct Program {
    std::vector<Region> regions;
    std::vector<Launch> launches;
    std::size_t main_launch = 0;  ///< the others convert layouts for it
    /// Of compiled source, whose instructions' lines count its calls from 1: each call's chain. It may be slow.
    std::function<std::vector<std::string>()> sources;
};

}  // namespace cubesim
