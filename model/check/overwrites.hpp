// The one order that a program may assume on any chip.
#pragma once

#include <optional>
#include <string_view>

#include "model/isa/instruction.hpp"

namespace cubesim {

/// Follows one core. Bandwidth benchmarks, the vendor's among them, send transfer after transfer to one place without a
/// barrier. Each may say that it follows its own pipe.
class RepeatedOverwrites {
public:
    /// Takes each instruction in turn. If the assumption of this one is trusted, returns it in words.
    std::optional<std::string_view> follow(const Instruction& instruction, Pipe pipe) {
        if (pipe != Pipe::mte2 && pipe != Pipe::fixpipe) return std::nullopt;
        bool repeats = false;
        for_each_access(instruction, [&](const Access& access) {
            if (access.use != Use::write) return;
            repeats = repeats || last_target_[pipe] == access.start;
            last_target_[pipe] = access.start;
        });
        if (!repeats || instruction.assumed_after != pipe) return std::nullopt;
        return "a transfer that overwrites the last one of its own pipe lands after it, as it says";
    }

private:
    PerPipe<std::optional<Address>> last_target_{};
};

}  // namespace cubesim
