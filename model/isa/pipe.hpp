#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace cubesim {

/// The units of a core that work side by side, each on its own queue of instructions.
enum class Pipe : std::uint8_t { scalar, mte1, mte2, mte3, cube, fixpipe, vector };

constexpr std::array all_pipes{Pipe::scalar, Pipe::mte1,    Pipe::mte2,  Pipe::mte3,
                               Pipe::cube,   Pipe::fixpipe, Pipe::vector};

/// The name that the vendor's traces use.
constexpr std::string_view name_of(Pipe pipe) {
    constexpr std::array names{"SCALAR", "MTE1", "MTE2", "MTE3", "CUBE", "FIXP", "VECTOR"};
    return names[static_cast<std::size_t>(pipe)];
}

template <class Value>
struct PerPipe : std::array<Value, all_pipes.size()> {
    constexpr Value& operator[](Pipe pipe) { return this->data()[static_cast<std::size_t>(pipe)]; }
    constexpr const Value& operator[](Pipe pipe) const { return this->data()[static_cast<std::size_t>(pipe)]; }
};

/// A2/A3 have separate cube and vector cores; a 310P core holds both units.
enum class CoreKind : std::uint8_t { cube, vector, unified };

constexpr bool has_pipe(CoreKind kind, Pipe pipe) {
    switch (pipe) {
        case Pipe::mte1:
        case Pipe::cube: return kind != CoreKind::vector;
        case Pipe::fixpipe: return kind == CoreKind::cube;
        case Pipe::vector: return kind != CoreKind::cube;
        default: return true;
    }
}

}  // namespace cubesim
