// Whole programs as text. docs/reference/programs.md describes the format.
#pragma once

#include <string>

#include "model/chip/soc.hpp"
#include "model/isa/program.hpp"

namespace cubesim {

constexpr Count program_format_version = 1;

// What a text may hold. A matmul of 8192 x 8192 x 8192 has about two million instructions.
constexpr Bytes longest_program_text = 256 * mib;
constexpr Count max_program_instructions = 4'000'000;
constexpr Count max_program_tensors = 256;
constexpr Count max_program_launches = 256;
constexpr Bytes largest_program_tensor = Bytes{1} << 36;
constexpr std::size_t longest_program_line = 1000;

/// The kinds of group, as a `launch` line names them.
constexpr auto group_kind_names =
    std::to_array<std::string_view>({"cube", "cube + 1 vector", "cube + 2 vector", "vector", "unified"});
std::vector<CoreKind> members_of_group_kind(std::size_t kind);

/// How a tensor of this type and shape is laid out: its last two dimensions are a matrix.
MatrixShape matrix_shape_of(DType dtype, const Shape& dimensions);

struct ParsedProgram {
    std::string soc;  ///< the built-in chip that the text names, or empty
    Program program;  ///< its streams own their instructions
};

/// Throws a ProgramError that names the line. Whether the instructions are legal is for the program's readers to check.
ParsedProgram parse_program(std::string text);

/// `comment` opens the text. Throws InputError if parse_program() would find it too long.
std::string program_text(const Soc& soc, const Program& program, std::string_view comment);

}  // namespace cubesim
