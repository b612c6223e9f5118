#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/quantities.hpp"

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

/// Writes each beside its path, and only when all are complete moves them into place. Links are followed. A device,
/// a pipe or an open descriptor such as /dev/stdout is written on from where it stands. Throws InputError.
void replace_files(const std::vector<OutputFile>& files);

inline void replace_file(const std::filesystem::path& path, std::string_view text) { replace_files({{path, {text}}}); }

/// Adds to the end of a file, or writes on as replace_files does. Throws InputError.
void append_to_file(const std::filesystem::path& path, std::string_view text);

/// Replaces a file by what `updated` makes of its text, which is empty if there is no such file yet. Processes that do
/// so at once take turns, so no update is lost. Throws InputError, also if the file is longer than `limit`.
void update_file(const std::filesystem::path& path, Bytes limit,
                 const std::function<std::string(const std::string&)>& updated);

}  // namespace cubesim
