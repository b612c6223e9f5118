// What the commands have in common.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/host/workers.hpp"
#include "frontends/cli/arguments.hpp"

namespace cubesim::cli {

enum class Exit : std::uint8_t { done = 0, comparison_failed = 1, bad_input = 2, fault = 3, not_modelled = 4 };

struct Command {
    const char* name;
    const char* summary;
    const char* usage;
    void (*declare)(Arguments&);
    Exit (*run)(const Arguments&);
};

extern const Command run_command;
extern const Command verify_command;
extern const Command tiling_command;
extern const Command exec_command;
extern const Command scale_command;
extern const Command socs_command;
extern const Command tune_command;
extern const Command sweep_command;
extern const Command model_command;
extern const Command audit_command;
extern const Command correlate_command;
extern const Command probe_command;
extern const Command env_command;
extern const Command examples_command;

inline std::filesystem::path this_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

void print_warnings(const std::vector<std::string>& warnings);
void print_json(const Json& document);

/// A study's result as JSON if that was asked for, and otherwise as `print` puts it. Its warnings go to standard error.
template <class Result>
void show(const Arguments& arguments, const Result& result, Json (*document)(const Result&),
          void (*print)(const Result&)) {
    print_warnings(result.warnings);
    if (arguments.has("json")) return print_json(document(result));
    print(result);
}

/// The document as JSON if that was asked for, and otherwise as `print` puts it. Its warnings go to standard error.
void show(const Arguments& arguments, const Json& document, void (*print)(const Json&));

/// A string without its quotes and with no control characters, or any other value as JSON.
std::string text_of(const Json& value);
inline double number_of(const Json& value) { return value.get<double>(); }

/// A label, and the text beside it.
template <class... Args>
void print_line(std::string_view label, fmt::format_string<Args...> format, Args&&... args) {
    fmt::print("{:<10} {}\n", label, fmt::format(format, std::forward<Args>(args)...));
}

using Table = std::vector<std::vector<std::string>>;

/// Columns as wide as their contents; one that holds only numbers is set to the right.
void print_table(const Table& rows);

/// Refuses, before any work, outputs that cannot be written or that would replace an input or each other.
void check_outputs(const Arguments& arguments, const std::vector<std::string>& outputs,
                   std::vector<std::string> inputs = {});
void check_output_files(const Arguments& arguments, const std::vector<std::filesystem::path>& paths,
                        std::vector<std::string> inputs);

/// The workers that were asked for, with a progress bar while this lives if standard error is a terminal.
class WatchedWorkers : public Workers {
public:
    explicit WatchedWorkers(const Arguments& arguments);
    ~WatchedWorkers();
};

}  // namespace cubesim::cli
