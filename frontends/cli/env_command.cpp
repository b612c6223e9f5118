#include <boost/algorithm/string/replace.hpp>

#include "frontends/cli/command.hpp"
#include "studies/document.hpp"

namespace cubesim::cli {
namespace {

/// What CANN's samples and build scripts read, and the folder below the root that each names.
constexpr std::array<std::pair<const char*, const char*>, 8> cann_variables{{
    {"ASCEND_HOME_PATH", ""},
    {"ASCEND_TOOLKIT_HOME", ""},
    {"ASCEND_CUSTOM_PATH", ""},
    {"ASCEND_INSTALL_PATH", ""},
    {"ASCEND_AICPU_PATH", ""},
    {"ASCEND_OPP_PATH", "/opp"},
    {"DDK_PATH", ""},
    {"NPU_HOST_LIB", "/lib64"},
}};

std::string shell_quoted(const std::string& text) {
    return fmt::format("'{}'", boost::replace_all_copy(text, "'", R"('\'')"));
}

void print_exports(const Json& document) {
    for (const auto& [name, value] : document["variables"].items())
        fmt::print("export {}={}\n", name, shell_quoted(value));
    for (const auto& [name, folder] : document["search_paths"].items())
        fmt::print("export {0}={1}\"${{{0}:+:${0}}}\"\n", name, shell_quoted(folder));
}

void declare_env(Arguments& /*arguments*/) {}

Exit do_env(const Arguments& arguments) {
    arguments.words(0);
    const std::string root = this_program().parent_path().parent_path();
    Json document = new_document("env");
    for (const auto& [name, folder] : cann_variables) document["variables"][name] = root + folder;
    document["search_paths"] = {{"LD_LIBRARY_PATH", root + "/lib64"}, {"CMAKE_PREFIX_PATH", root}};
    show(arguments, document, print_exports);
    return Exit::done;
}

}  // namespace

const Command env_command{"env", "print the exports that put cubesim in CANN's place", R"sh(  eval "$(cubesim env)")sh",
                          declare_env, do_env};

}  // namespace cubesim::cli
