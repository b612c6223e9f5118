// Instructions as text, for listings, traces and error messages.
#pragma once

#include <span>
#include <string>

#include "model/isa/program.hpp"

namespace cubesim {

/// A SET followed at once by its WAIT.
constexpr std::string_view sync_mnemonic = "SYNC";

/// The registers that have names. Any register can also be written by its number, as "r7".
constexpr auto register_names = std::to_array<std::string_view>({"r0", "scale", "token"});

/// What a flag guards and what a launch is called is printable ASCII, without the signs that would end it.
constexpr bool is_free_text(char letter) {
    return letter >= ' ' && letter <= '~' && std::string_view("();#").find(letter) == std::string_view::npos;
}
std::string as_free_text(std::string_view words);

/// "L1:4096" or "x1+128"
std::string describe(const Address& address, std::span<const Region> regions);
std::string describe(const Instruction& instruction, std::span<const Region> regions);

/// Calls `print` with a line for each instruction, which parse_instruction() reads back. With `sources`, as
/// Program::sources gives them, each ends in a comment that says where it came from.
void list_stream(Stream stream, std::span<const Region> regions, const std::function<void(std::string_view)>& print,
                 std::span<const std::string> sources = {});

}  // namespace cubesim
