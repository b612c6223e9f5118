#include "frontends/ascendc/compiler/options.hpp"

#include <algorithm>
#include <initializer_list>
#include <regex>
#include <system_error>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cubesim::ascendc {
namespace {

using Names = std::initializer_list<std::string_view>;

// clang-format off
const Names with_separate_value{
    "-o", "-x", "-I", "-D", "-U", "-L", "-l", "-u", "-z", "-T", "-MF", "-MT", "-MQ", "-include", "-imacros", "-isystem",
    "-iquote", "-idirafter", "-isysroot", "-Xlinker", "-Xclang", "-mllvm", "--param", "--npu-arch", "-target"};
const Names for_preprocessing{"-I", "-D", "-U", "-include", "-imacros", "-isystem", "-iquote", "-idirafter", "-Wp,"};
const Names for_linking{"-l", "-L", "-Wl,", "-Xlinker", "-shared", "-static", "-rdynamic", "-fuse-ld", "@"};

/// CANN's libraries whose few modelled functions are in ours.
const Names vendors_libraries{
    "-lruntime", "-ltiling_api", "-lplatform", "-lregister", "-lascendc_runtime", "-lprofapi", "-lmmpa", "-lc_sec",
    "-lerror_manager", "-lascendalog", "-lunified_dlog", "-lgraph_base", "-lascend_dump", "-lascend_hal"};
// clang-format on

bool is_among(std::string_view word, const Names& names) { return std::ranges::count(names, word) > 0; }

bool starts_with_any(std::string_view word, const Names& names) {
    return std::ranges::any_of(names, [&](std::string_view name) { return word.starts_with(name); });
}

/// Returns whether the option is one of the vendor's compiler.
bool take_vendors_option(const std::string& option, CompilerOptions& options) {
    std::smatch found;
    if (std::regex_match(option, found, std::regex("--(npu-arch|npu-soc|cce-aicore-arch|cce-soc-version)=?(.*)"))) {
        if (std::regex_match(found.str(2), std::regex("dav-2201|dav-c220(-cube|-vec)?|Ascend910(B|_93).*")))
            return true;
        throw NotModelled("not modelled: the architecture '{}'; Ascend C runs as dav-2201, which is Atlas A2 and A3",
                          found.str(2));
    }
    if (std::regex_match(option, found, std::regex("--cce-auto-sync(=(.*))?")))
        options.auto_sync = !found[2].matched || parse_flag(found.str(2), "--cce-auto-sync");
    return starts_with_any(option, {"--cce-", "-mllvm-cce-", "-mllvm--cce-"}) || is_among(option, vendors_libraries);
}

void take_input(const std::string& word, const std::string& language, CompilerOptions& options) {
    const std::string extension = std::filesystem::path(word).extension();
    const bool is_c = language == "c" || (language.empty() && extension == ".c");
    const bool is_source = is_c || is_among(language, {"c++", "asc", "cce"}) ||
                           is_among(extension, {".asc", ".cce", ".cpp", ".cc", ".cxx", ".c++", ".C"});
    if (!is_source && !language.empty()) throw InputError("-x {}: the languages are asc, cce, c++ and c", language);
    if (is_source) options.sources.push_back({word, is_c, options.linking.size()});
    options.has_objects |= !is_source;
    options.linking.push_back(word);
}

Words& step_for(const std::string& option, CompilerOptions& options) {
    if (option.starts_with("-M")) return options.dependencies;
    if (starts_with_any(option, for_preprocessing)) return options.preprocessing;
    const bool links =
        starts_with_any(option, for_linking) || is_among(option, {"-u", "-z", "-T", "-s", "-pie", "-no-pie"});
    return links ? options.linking : options.common;
}

}  // namespace

CompilerOptions parse_options(std::span<char*> words) {
    CompilerOptions options;
    std::string language;
    for (std::size_t index = 0; index < words.size(); ++index) {
        Words option{words[index]};
        if (is_among(option.front(), with_separate_value)) {
            if (++index == words.size()) throw InputError("{} needs a value", option.front());
            option.emplace_back(words[index]);
        }
        const std::string joined = option.front() + (option.size() > 1 ? option.back() : "");
        if (joined == "-" || !starts_with_any(joined, {"-", "@"})) {
            take_input(joined, language, options);
        } else if (joined.starts_with("-o")) {
            options.output = joined.substr(2);
        } else if (joined.starts_with("-x")) {
            language = joined == "-xnone" ? "" : joined.substr(2);
        } else if (is_among(joined, {"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"})) {
            if (options.stop_after.empty() || joined != "-c") options.stop_after = joined;
        } else if (std::regex_match(joined, std::regex(R"(-std=(c|gnu)\+\+(98|03|0x|11|1y|14)|-flto.*)"))) {
            continue;  // the headers need C++17, and the two copies are told apart in machine code
        } else if (!take_vendors_option(joined, options)) {
            Words& step = step_for(option.front(), options);
            step = step + option;
            options.has_objects |= joined.starts_with('@');
        }
    }
    if (options.sources.size() > 1 && !options.stop_after.empty() && !options.output.empty())
        throw InputError("with {}, -o names the output of a single source file", options.stop_after);
    // The compiler underneath sees only rewritten copies, so it cannot notice this.
    for (const SourceFile& source : options.sources) {
        if (std::error_code missing; std::filesystem::equivalent(source.path, options.output, missing))
            throw InputError("-o {} would overwrite a source file", options.output.string());
    }
    return options;
}

}  // namespace cubesim::ascendc
