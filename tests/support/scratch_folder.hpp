#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace cubesim::test {

class ScratchFolder {
public:
    ScratchFolder() {
        std::string pattern = std::filesystem::temp_directory_path() / "cubesim-test-XXXXXX";
        path = mkdtemp(pattern.data());
    }
    ~ScratchFolder() { std::filesystem::remove_all(path); }

    std::filesystem::path write(const std::string& name, std::string_view content) const {
        std::ofstream(path / name, std::ios::binary) << content;
        return path / name;
    }

    std::filesystem::path path;
};

}  // namespace cubesim::test
