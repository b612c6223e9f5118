#include "base/files/tensor_file.hpp"
#include "frontends/cli/command.hpp"
#include "frontends/cli/run_options.hpp"
#include "frontends/cli/summaries.hpp"
#include "studies/exec/program_plan.hpp"
#include "studies/run/run_document.hpp"

namespace cubesim::cli {
namespace {

void declare_exec(Arguments& arguments) {
    arguments.accept({Topic::chip, Topic::timing, Topic::threads, Topic::values, Topic::trace});
    arguments.accept("in", "NAME=FILE", "one of the program's inputs");
    arguments.accept("random", "SEED", "make the inputs up");
    arguments.accept("out", "NAME=FILE", "where to write one of its outputs");
    accept_run_order(arguments);
}

ByName<std::filesystem::path> named_files(const Arguments& arguments, const std::string& option) {
    ByName<std::filesystem::path> files;
    for (const std::string& setting : arguments.all(option)) {
        const std::size_t equals = setting.find('=');
        if (equals == 0 || equals == std::string::npos || equals + 1 == setting.size())
            throw InputError("--{} takes NAME=FILE, not '{:.60}'", option, setting);
        const std::string name = setting.substr(0, equals);
        if (files.contains(name)) throw InputError("--{} names {:.60} twice", option, name);
        files.set(name, setting.substr(equals + 1));
    }
    return files;
}

RunResult run_program_file(const std::string& file, const Arguments& arguments) {
    const Request request = arguments.request();
    const ByName<std::filesystem::path> inputs = named_files(arguments, "in");
    const std::optional<std::int64_t> seed = arguments.integer("random");
    if (!inputs.empty() && seed) throw InputError("give --in or --random, not both");

    std::vector<std::string> read{file};
    for (const auto& [name, path] : inputs) read.push_back(file_of_tensor(path));
    RunOptions run_options = run_options_from(arguments, request, named_files(arguments, "out"), read);
    run_options.checked = true;

    const SharedPlan plan = read_program(file, request);
    for (const auto& [name, path] : run_options.outputs) named_tensor(*plan, name, TensorSlot::Kind::output);
    if (seed) return run(with_random_inputs(plan, *seed), run_options);
    return run(inputs.empty() && run_options.outputs.empty() ? LoadedPlan{plan} : with_input_files(plan, inputs),
               run_options);
}

Exit do_exec(const Arguments& arguments) {
    const std::vector<std::string> words = arguments.words(1);
    if (words.empty()) throw InputError("name the program's file; `cubesim tiling --emit-program FILE` writes one");
    try {
        show(arguments, run_program_file(words.front(), arguments), run_document, print_run);
    } catch (const ProgramError& error) {
        throw InputError("{}: {}", words.front(), error.what());
    }
    return Exit::done;
}

}  // namespace

const Command exec_command{"exec", "check, time and run a program that is written as text",
                           "  cubesim tiling --m 64 --k 256 --n 256 --emit-program matmul.txt\n"
                           "  cubesim exec matmul.txt [--random 1 --out out=y.npy] [--trace t.json]",
                           declare_exec, do_exec};

}  // namespace cubesim::cli
