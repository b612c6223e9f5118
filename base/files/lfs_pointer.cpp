#include "base/files/lfs_pointer.hpp"

#include <fstream>
#include <string>

#include "base/error.hpp"

namespace cubesim {
namespace {

constexpr std::string_view lfs_pointer_start = "version https://git-lfs";

}  // namespace

void require_no_lfs_pointer(std::string_view start) {
    if (start.starts_with(lfs_pointer_start))
        throw InputError("it is a Git LFS pointer, not the file itself: run git lfs pull");
}

void require_no_lfs_pointer_at(const std::filesystem::path& file) {
    if (std::error_code absent; !std::filesystem::is_regular_file(file, absent)) return;  // a pipe is read only once
    std::string start(lfs_pointer_start.size(), '\0');
    std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
    naming_the_file(file, [&] { require_no_lfs_pointer(start); });
}

}  // namespace cubesim
