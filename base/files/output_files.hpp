#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace cubesim {

struct OutputFile {
    std::filesystem::path path;
    std::vector<std::string_view> pieces;
};

/// Lets a command fail before its work and not after. Throws InputError.
void require_writable(const std::filesystem::path& path);

/// The same for several, none of which may replace an input or another of them. Empty paths are passed over.
void require_writable(const std::vector<std::filesystem::path>& outputs,
                      const std::vector<std::filesystem::path>& inputs);

/// Writes each beside its path, and only when all are complete moves them into place. A device or a pipe is written
/// directly. Throws InputError.
void replace_files(const std::vector<OutputFile>& files);

inline void replace_file(const std::filesystem::path& path, std::string_view text) { replace_files({{path, {text}}}); }

}  // namespace cubesim
