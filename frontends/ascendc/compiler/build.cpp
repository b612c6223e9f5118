#include "frontends/ascendc/compiler/build.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <system_error>

#include "base/error.hpp"
#include "base/host/child_process.hpp"
#include "base/text.hpp"
#include "frontends/ascendc/compiler/inference.hpp"
#include "frontends/ascendc/compiler/missing_names.hpp"
#include "frontends/ascendc/compiler/rewriter.hpp"

namespace cubesim::ascendc {
namespace {

namespace fs = std::filesystem;

constexpr Bytes max_preprocessed_bytes = 1024 * mib;

/// Passes on what the tool has said, and returns what it has written.
std::string finish(ChildProcess& tool) {
    ChildProcess::Result result = tool.wait();
    if (result.status != 0) refuse_if_not_modelled(result.errors);
    fmt::print(stderr, "{}{}", result.errors, result.status != 0 ? hint_for(result.errors) : "");
    if (result.status != 0) throw ToolFailure(result.status);
    return std::move(result.out);
}

std::string run_tool(const Words& command, ChildProcess::Output output = ChildProcess::Output::kept) {
    ChildProcess tool(command, output);
    return finish(tool);
}

struct HostCompiler {
    std::string program;
    bool is_clang;
};

HostCompiler host_compiler() {
    if (const char* chosen = std::getenv("CUBESIM_CXX"); chosen != nullptr && *chosen != '\0')
        return {chosen, run_tool({chosen, "--version"}).find("clang") != std::string::npos};
    const char* path = std::getenv("PATH");
    const auto has_clang = [](std::string_view folder) {
        return access((fs::path(folder) / "clang++").c_str(), X_OK) == 0;
    };
    if (std::ranges::any_of(split(path != nullptr ? path : "", ':'), has_clang)) return {"clang++", true};
    return {"g++", false};
}

class WorkFolder {
public:
    WorkFolder() : path_(fs::temp_directory_path() / "cubesim-cc-XXXXXX") {
        if (mkdtemp(path_.data()) == nullptr) throw std::system_error(errno, std::generic_category(), path_);
    }
    WorkFolder(const WorkFolder&) = delete;
    ~WorkFolder() {
        std::error_code ignored;
        fs::remove_all(path_, ignored);
    }

    std::string operator/(std::string_view name) const { return fmt::format("{}/{}", path_, name); }

    std::string write(std::string_view name, std::string_view bytes) const {
        if (!(std::ofstream(*this / name, std::ios::binary) << bytes << std::flush))
            throw InputError("cannot write {}", *this / name);
        return *this / name;
    }

private:
    std::string path_;
};

class Build {
public:
    Build(const CompilerOptions& options, fs::path root) : options_(options), root_(std::move(root)) {}

    void run() {
        const std::string& stop = options_.stop_after;
        if (options_.sources.empty() && !options_.has_objects) return show(Words{host_.program} + options_.common);
        Words linking = options_.linking;
        for (const SourceFile& source : options_.sources) {
            if (stop == "-E" || stop.starts_with("-M")) {
                const Words output = options_.output.empty() ? Words{} : Words{"-o", options_.output};
                show(preprocessor(source, CoreKind::vector) + options_.dependencies + Words{stop} + output);
                continue;
            }
            const std::string named = fs::path(source.path.filename()).replace_extension(stop == "-S" ? ".s" : ".o");
            linking[source.place] = work_ / fmt::format("{}.o", source.place);
            const std::string target = options_.output.empty() ? named : options_.output.string();
            compile(source, stop.empty() ? linking[source.place] : target, dependencies_for(target));
        }
        if (!stop.empty()) return;
        const std::string libraries = root_ / "lib64";
        show(Words{host_.program} + options_.common + linking +
             Words{"-o", options_.output.empty() ? "a.out" : options_.output.string(), "-L" + libraries, "-Xlinker",
                   "-rpath", "-Xlinker", libraries, "-lcubesim_ascendc", "-lascendcl", "-pthread"});
    }

private:
    static void show(const Words& command) { run_tool(command, ChildProcess::Output::shown); }

    /// The user's options may override these.
    Words compiler() const {
        const Words quiet{"-Qunused-arguments", "-Wno-parentheses-equality", "-Wno-self-assign",
                          "-Wno-ignored-attributes"};
        return Words{host_.program, "-std=c++17", "-O2", "-gdwarf-4", "-g1"} + (host_.is_clang ? quiet : Words{}) +
               options_.common;
    }

    /// Arithmetic is rounded as it is written, and calls are kept apart so that each has its own line. With clang, a
    /// template that is never instantiated may use names that the headers lack.
    Words kernel_compiler() const {
        const Words any{"-ffp-contract=off", "-fno-optimize-sibling-calls", "-frtti", "-ffunction-sections",
                        "-fdata-sections",   "-fno-strict-aliasing"};
        const Words clang{"-mllvm", "-enable-tail-merge=false", "-fdelayed-template-parsing"};
        const Words gcc{"-fno-gnu-unique", "-fno-crossjumping", "-fno-tree-tail-merge", "-fno-ipa-icf"};
        return compiler() + any + (host_.is_clang ? clang : gcc) + Words{"-x", "c++-cpp-output"};
    }

    Words preprocessor(const SourceFile& source, CoreKind kind) const {
        const Words includes{"-isystem", root_ / "include"};
        if (source.is_c)
            return Words{host_.program} + options_.common + options_.preprocessing + includes +
                   Words{"-x", "c", source.path};
        const Words prelude{"-isystem", root_ / "include/ascendc/system", "-include", "ascendc/language.h",
                            kind == CoreKind::cube ? "-D__DAV_C220_CUBE__" : "-D__DAV_C220_VEC__"};
        return compiler() + includes + prelude + options_.preprocessing + Words{"-x", "c++", source.path};
    }

    /// The preprocessor would name them after its own output.
    Words dependencies_for(const fs::path& target) const {
        Words words = options_.dependencies;
        const auto has = [&](std::string_view option) {
            return std::ranges::any_of(words, [&](const std::string& word) { return word.starts_with(option); });
        };
        if (!words.empty() && !has("-MF")) words = words + Words{"-MF", fs::path(target).replace_extension(".d")};
        if (!words.empty() && !has("-MT") && !has("-MQ")) words = words + Words{"-MQ", target};
        return words;
    }

    std::string preprocessed(const Words& command) const {
        run_tool(command + Words{"-E", "-o", work_ / "source.ii"});
        return read_text_file(work_ / "source.ii", max_preprocessed_bytes);
    }

    void compile(const SourceFile& source, const std::string& object, const Words& dependencies) const {
        const std::string step = options_.stop_after.empty() ? "-c" : options_.stop_after;
        const Words for_vector = preprocessor(source, CoreKind::vector) + dependencies;
        if (source.is_c) return show(for_vector + Words{step, "-o", object});

        const std::string text = preprocessed(for_vector);
        const std::size_t identity = std::hash<std::string>()(fs::absolute(object).string() + text);
        LaunchSites sites{.first = identity * max_launch_sites};
        const std::string vector_text = work_.write("vector.ii", rewritten(text, sites, options_.auto_sync));
        if (sites.indices.empty() || step != "-c") {
            run_tool(kernel_compiler() + Words{step, vector_text, "-o", object});
            return;
        }

        const std::string vector = work_ / "vector.o";
        const std::string cube = work_ / "cube.o";
        ChildProcess vector_copy(kernel_compiler() + Words{"-c", vector_text, "-o", vector});
        const std::string cube_text = work_.write(
            "cube.ii",
            rewritten(preprocessed(preprocessor(source, CoreKind::cube) + Words{"-w"}), sites, options_.auto_sync));
        ChildProcess cube_copy(kernel_compiler() + Words{"-w", "-c", cube_text, "-o", cube});
        finish(vector_copy);
        finish(cube_copy);

        mark_sites(vector, sites, CoreKind::vector);
        mark_sites(cube, sites, CoreKind::cube);
        run_tool({"ld", "-r", "--force-group-allocation", cube, "-o", work_ / "hidden.o"});
        run_tool({"objcopy", "--keep-global-symbol=none", work_ / "hidden.o"});
        run_tool({"ld", "-r", vector, work_ / "hidden.o", "-o", object});
    }

    void mark_sites(const std::string& object, const LaunchSites& sites, CoreKind kind) const {
        const std::string dump = run_tool({"env", "LC_ALL=C", "objdump", "--syms", "--reloc", object});
        const std::string marks = work_.write("sites", sites_with_work(dump, sites, kind));
        run_tool({"objcopy", "--update-section", ".cubesim_sites=" + marks, object});
    }

    const CompilerOptions& options_;
    fs::path root_;
    HostCompiler host_ = host_compiler();
    WorkFolder work_;
};

}  // namespace

void build(const CompilerOptions& options, const fs::path& root) { Build(options, root).run(); }

}  // namespace cubesim::ascendc
