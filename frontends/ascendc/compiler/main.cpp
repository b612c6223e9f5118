#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "frontends/ascendc/compiler/build.hpp"

namespace {

constexpr const char* usage =
    R"(cubesim cc: compile Ascend C source, host code and kernels, into a program that runs here

Usage:
  cubesim cc kernel.asc [-c] [-o FILE] [OPTIONS]

It takes a C++ compiler's options, and runs clang++ if there is one and otherwise g++. CUBESIM_CXX names another.
  --npu-arch=dav-2201    the one architecture, that of Atlas A2 and A3
  --cce-auto-sync=off    add no barriers and flags for a vector core's V and scalar pipes

The program obeys CUBESIM_SOC, CUBESIM_TRACE, CUBESIM_PROFILE, CUBESIM_EMIT_PROGRAM and CUBESIM_STRICT.
)";

// As the command's other statuses.
constexpr int bad_input = 2;
constexpr int not_modelled = 4;

}  // namespace

int main(int argc, char** argv) try {
    using namespace cubesim::ascendc;
    const std::span words(argv + 1, argv + argc);
    const auto asks_for_help = [](std::string_view word) { return word == "--help" || word == "-h"; };
    if (words.empty() || std::ranges::any_of(words, asks_for_help)) {
        std::fputs(usage, words.empty() ? stderr : stdout);
        return words.empty() ? bad_input : 0;
    }
    build(parse_options(words), std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path());
    return 0;
} catch (const cubesim::ascendc::ToolFailure& failure) {
    return failure.status;
} catch (const std::exception& error) {
    std::fprintf(stderr, "cubesim: error: %s\n", error.what());
    return dynamic_cast<const cubesim::NotModelled*>(&error) != nullptr ? not_modelled : bad_input;
}
