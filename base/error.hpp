#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace cubesim {

/// Something that the user supplied is wrong. The message names it and, where there is one, the cure.
class InputError : public std::runtime_error {
public:
    template <class... Args>
    explicit InputError(fmt::format_string<Args...> format, Args&&... args)
        : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// An instruction stream breaks a rule of the chip: an illegal instruction, a hazard or a deadlock.
class ProgramError : public std::runtime_error {
public:
    template <class... Args>
    explicit ProgramError(fmt::format_string<Args...> format, Args&&... args)
        : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

}  // namespace cubesim
