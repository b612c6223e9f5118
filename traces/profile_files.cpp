#include "traces/profile_files.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/quantities.hpp"

namespace cubesim {
namespace {

constexpr int deepest_profile = 5;
constexpr Count max_folder_entries = 200'000;

struct ProfileName {
    std::string_view start;
    std::string_view end;
};

constexpr std::array profile_names{ProfileName{"kernel_details", ".csv"}, ProfileName{"op_summary", ".csv"},
                                   ProfileName{"ascend_pytorch_profiler", ".db"}, ProfileName{"msprof_", ".db"}};

}  // namespace

std::vector<std::filesystem::path> profile_files(const std::filesystem::path& path) {
    namespace fs = std::filesystem;
    std::error_code failure;
    if (!fs::is_directory(path, failure)) return {path};

    std::array<std::vector<fs::path>, profile_names.size()> found;
    fs::recursive_directory_iterator entry(path, fs::directory_options::skip_permission_denied, failure);
    for (Count seen = 0; !failure && entry != fs::end(entry); entry.increment(failure)) {
        if (++seen > max_folder_entries)
            throw InputError("{}: the directory has more than {} entries; name the profile's own", path.string(),
                             max_folder_entries);
        if (entry.depth() >= deepest_profile) entry.disable_recursion_pending();
        const std::string name = entry->path().filename().string();
        for (std::size_t kind = 0; kind < profile_names.size(); ++kind) {
            std::error_code dangling;
            if (name.starts_with(profile_names[kind].start) && name.ends_with(profile_names[kind].end) &&
                entry->is_regular_file(dangling))
                found[kind].push_back(entry->path());
        }
    }
    if (failure) throw InputError("{}: {}", path.string(), failure.message());
    for (std::vector<fs::path>& files : found) {
        std::ranges::sort(files);
        if (!files.empty()) return files;
    }
    throw InputError(
        "{}: the directory holds no kernel_details.csv, op_summary*.csv or SQLite export; a raw profile gets them from "
        "`msprof --export=on` or torch_npu.profiler.profiler.analyse",
        path.string());
}

}  // namespace cubesim
