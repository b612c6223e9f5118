// A clone without Git LFS has a few lines of text in place of each large file, whatever its format.
#pragma once

#include <filesystem>
#include <string_view>

namespace cubesim {

/// `start` is the start of a file. Throws InputError.
void require_no_lfs_pointer(std::string_view start);

/// For a file that other code will read. Throws InputError, which names the file.
void require_no_lfs_pointer_at(const std::filesystem::path& file);

}  // namespace cubesim
