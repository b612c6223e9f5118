#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace cubesim {

/// Something that the user supplied is wrong. The message names it and, where there is one, the cure.
class InputError : public std::runtime_error {
public:
    template <class... Args>
    explicit InputError(fmt::format_string<Args...> format, Args&&... args)
        : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// A call or a launch in a mode that is not modelled, as opposed to one that could not be understood.
class NotModelled : public InputError {
public:
    using InputError::InputError;
};

/// Runs `read`, and puts the file's name before any InputError of it.
template <class Read>
auto naming_the_file(const std::filesystem::path& file, const Read& read) {
    try {
        return read();
    } catch (const InputError& error) {
        throw InputError("{}: {}", file.string(), error.what());
    }
}

/// An instruction stream breaks a rule of the chip: an illegal instruction, a hazard or a deadlock.
class ProgramError : public std::runtime_error {
public:
    template <class... Args>
    explicit ProgramError(fmt::format_string<Args...> format, Args&&... args)
        : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}

    /// The source lines at fault, if the program has any. The first is the one that the message starts with.
    std::vector<std::int64_t> lines;
};

/// An error whose message starts with the line, unless that is 0.
template <class... Args>
ProgramError error_at(std::int64_t line, fmt::format_string<Args...> format, Args&&... args) {
    if (line == 0) return ProgramError(format, std::forward<Args>(args)...);
    ProgramError error("line {}: {}", line, fmt::format(format, std::forward<Args>(args)...));
    error.lines = {line};
    return error;
}

/// " (line 7)", or nothing for line 0.
inline std::string line_note(std::int64_t line) { return line == 0 ? "" : fmt::format(" (line {})", line); }

}  // namespace cubesim
