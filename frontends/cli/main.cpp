#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "base/error.hpp"
#include "frontends/cli/command.hpp"
#include "kernels/limits.hpp"

namespace cubesim::cli {
namespace {

const std::array commands{&run_command,   &tiling_command, &exec_command,  &verify_command,  &scale_command,
                          &tune_command,  &sweep_command,  &model_command, &audit_command,   &correlate_command,
                          &probe_command, &socs_command,   &env_command,   &examples_command};

constexpr std::array<std::pair<std::string_view, std::string_view>, 2> python_commands{{
    {"calibrate", "fit an SoC description to your own profile"},
    {"report", "draw any command's JSON as an HTML page"},
}};

void print_overview(std::FILE* stream) {
    fmt::print(stream,
               "cubesim {} simulates Ascend's int8 quantized matmul: its bits, its time and its tiling.\n\n"
               "Usage: cubesim COMMAND [OPTIONS]\n\n",
               CUBESIM_VERSION);
    for (const Command* command : commands) fmt::print(stream, "  {:<10} {}\n", command->name, command->summary);
    fmt::print(stream, "  {:<10} {}\n", "cc", "compile Ascend C source into a program that runs here");
    for (const auto& [name, summary] : python_commands) fmt::print(stream, "  {:<10} {}\n", name, summary);
    fmt::print(stream,
               "\n`cubesim COMMAND --help` lists a command's options. Try:\n  cubesim run --m 512 --k 4096 --n 4096 "
               "--per-token --out-dtype bfloat16\n");
}

/// As git does, runs a program called cubesim-NAME, beside this one or on the PATH. Returns only if there is none.
void run_external(const std::string& name, std::vector<char*> words) {
    std::string program = "cubesim-" + name;
    words.insert(words.begin(), program.data());
    words.push_back(nullptr);
    if (name.find('/') != std::string::npos) return;
    execv((this_program().parent_path() / program).c_str(), words.data());
    execvp(program.c_str(), words.data());
}

[[noreturn]] void ask_for_python_package(std::string_view feature) {
    throw InputError("{} is part of the Python package: install that with `pip install .` in the source folder",
                     feature);
}

[[noreturn]] void run_other_command(const std::string& name, std::vector<char*> words) {
    run_external(name, std::move(words));
    if (std::ranges::count(python_commands, name, [](const auto& command) { return command.first; }) > 0)
        ask_for_python_package(name);
    throw InputError("unknown command '{:.60}'; `cubesim --help` lists them", name);
}

/// Only torch can read what torch has saved: a .pt file, or the folder of them that msprobe dumps.
bool needs_torch(const std::string& command, const Arguments& arguments, std::span<char*> words) {
    const auto is_pt_file = [](std::string_view word) { return lower_case(word).ends_with(".pt"); };
    if (std::ranges::any_of(words, is_pt_file)) return true;
    return command == "verify" && !arguments.words(1).empty() &&
           std::filesystem::is_directory(arguments.words(1).front());
}

[[noreturn]] void run_with_torch(std::vector<char*> line) {
    std::string self = this_program();
    line.front() = self.data();
    run_external("torch-files", std::move(line));
    ask_for_python_package("reading .pt files");
}

Exit dispatch(int count, char** line) {
    const std::string name = count > 1 ? line[1] : "";
    if (name.empty() || name == "--help" || name == "-h" || name == "help") {
        print_overview(name.empty() ? stderr : stdout);
        return name.empty() ? Exit::bad_input : Exit::done;
    }
    if (name == "--version") {
        fmt::print("cubesim {}\n", CUBESIM_VERSION);
        return Exit::done;
    }
    const auto* found = std::ranges::find_if(commands, [&](const Command* command) { return command->name == name; });
    if (found == commands.end()) run_other_command(name, {line + 2, line + count});
    const auto names_source = [](std::string_view word) { return word == "--source" || word.starts_with("--source="); };
    if (*found == &tune_command && std::any_of(line + 2, line + count, names_source)) {
        run_external("tune-source", {line + 2, line + count});
        ask_for_python_package("tune --source");
    }
    const Command& command = **found;
    Arguments arguments;
    command.declare(arguments);
    arguments.parse({line + 2, line + count});
    if (!arguments.has("help")) {
        if (needs_torch(name, arguments, {line + 2, line + count})) run_with_torch({line, line + count});
        return command.run(arguments);
    }
    fmt::print("cubesim {}: {}\n\nUsage:\n{}\n\n{}", command.name, command.summary, command.usage, arguments.help());
    return Exit::done;
}

Exit fail(Exit status, const char* message) {
    std::fprintf(stderr, "cubesim: error: %s\n", message);
    return status;
}

Exit run_line(int count, char** line) {
    try {
        const Exit status = dispatch(count, line);
        if (std::fflush(stdout) != 0)
            throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
        return status;
    } catch (const BeyondLimit& error) {
        return fail(Exit::bad_input, error.what());
    } catch (const NotModelled& error) {
        return fail(Exit::not_modelled, error.what());
    } catch (const InputError& error) {
        return fail(Exit::bad_input, error.what());
    } catch (const std::system_error& error) {
        return fail(Exit::bad_input, error.what());
    } catch (const std::bad_alloc&) {
        return fail(Exit::bad_input, "there is not enough memory for tensors of this size");
    } catch (const std::exception& error) {
        return fail(Exit::fault, error.what());
    }
}

}  // namespace
}  // namespace cubesim::cli

int main(int argc, char** argv) {
    std::signal(SIGXFSZ, SIG_IGN);  // a limit on file sizes then fails the write, as a full disk does
    return static_cast<int>(cubesim::cli::run_line(argc, argv));
}
