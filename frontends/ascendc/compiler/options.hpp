// A compiler's command line, sorted by the steps that its words are for.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace cubesim::ascendc {

using Words = std::vector<std::string>;

inline Words operator+(Words first, const Words& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

struct SourceFile {
    std::filesystem::path path;
    bool is_c = false;
    std::size_t place = 0;  ///< of its object among the linker's words
};

struct CompilerOptions {
    std::vector<SourceFile> sources;
    std::filesystem::path output;
    std::string stop_after;  ///< -c, -E and the like; empty if it links
    bool has_objects = false;
    bool auto_sync = true;

    Words common;
    Words preprocessing;
    Words dependencies;  ///< -MD and the like
    Words linking;
};

/// Drops what only the vendor's compiler needs. Throws NotModelled for another architecture, and InputError.
CompilerOptions parse_options(std::span<char*> words);

}  // namespace cubesim::ascendc
