// What the hazard check says of a program as a user would write it.
#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "model/check/hazard_check.hpp"
#include "model/text/program_text.hpp"
#include "tests/support/programs.hpp"

namespace cubesim::test {

/// `code` starts on line 6, and semicolons separate its lines.
inline ParsedProgram parsed(std::string_view group, std::string code, const char* output) {
    std::ranges::replace(code, ';', '\n');
    return parse_program(
        fmt::format("cubesim program 1\ntensor x: weight, int8 (65536)\ntensor w: workspace, int8 "
                    "(65536)\ntensor y: {}, int8 (64)\n"
                    "launch L ({})\n{}",
                    output, group, code));
}

/// Nothing if the program passes.
inline std::optional<ProgramError> fault_in(std::string_view group, const std::string& code,
                                            const char* output = "workspace") {
    const Program program = parsed(group, code, output).program;
    try {
        check_program(load_soc(group.ends_with("unified") ? "310P3" : "910B3"), program);
        return std::nullopt;
    } catch (const ProgramError& error) {
        return error;
    }
}

inline std::string verdict(std::string_view group, const std::string& code, const char* output = "workspace") {
    const std::optional<ProgramError> fault = fault_in(group, code, output);
    return fault ? fault->what() : "passes";
}

inline std::string on_vector_core(const std::string& code) { return verdict("1 x vector", "core0.veccore0:;" + code); }
inline std::string on_cube_core(const std::string& code) { return verdict("1 x cube", "core0.cubecore0:;" + code); }

}  // namespace cubesim::test
