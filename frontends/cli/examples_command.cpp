#include <filesystem>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "frontends/cli/command.hpp"
#include "studies/document.hpp"

namespace cubesim::cli {
namespace {

void print_copy(const Json& document) { fmt::print("Copied the examples to {}\n", text_of(document["folder"])); }

void declare_examples(Arguments& /*arguments*/) {}

Exit do_examples(const Arguments& arguments) {
    namespace fs = std::filesystem;
    const std::vector<std::string> words = arguments.words(1);
    const fs::path folder = words.empty() ? "examples" : words.front();
    if (fs::exists(folder)) throw InputError("{} exists already: name a new folder", folder.string());
    fs::create_directories(folder);
    fs::copy(this_program().parent_path().parent_path() / "share/cubesim/examples", folder,
             fs::copy_options::recursive);
    fs::remove_all(folder / "__pycache__");  // pip compiles every Python file that it installs

    Json document = new_document("examples");
    document["folder"] = folder.string();
    show(arguments, document, print_copy);
    return Exit::done;
}

}  // namespace

const Command examples_command{"examples", "copy the manual's examples to a new folder, by default ./examples",
                               "  cubesim examples [FOLDER]", declare_examples, do_examples};

}  // namespace cubesim::cli
