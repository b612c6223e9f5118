#include "frontends/ascendc/runtime/call_sites.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>
#include <unistd.h>

#include <filesystem>
#include <map>
#include <unordered_map>

#include "base/error.hpp"
#include "base/host/child_process.hpp"
#include "base/text.hpp"
#include "device/handles.hpp"
#include "model/isa/program.hpp"

namespace cubesim::ascendc {
namespace {

struct CallSites {
    std::unordered_map<const void*, Count> lines;
    std::vector<const void*> addresses;
    std::vector<std::string> chains;  ///< of the first so many
};

/// The sites in one executable or library.
struct SitesInFile {
    std::vector<std::string> offsets;
    std::vector<std::string*> chains;
};

/// The innermost frames are those of our own headers.
bool is_users_frame(std::string_view frame) {
    return frame.find("/include/ascendc/") == std::string_view::npos && !frame.starts_with("??") &&
           !frame.ends_with(":?") && !frame.ends_with(":0");
}

std::string frames_from_addr2line(const std::string& file, const std::vector<std::string>& offsets) try {
    std::vector<std::string> command{"addr2line", "--addresses", "--inlines", "--exe", file};
    command.insert(command.end(), offsets.begin(), offsets.end());
    return ChildProcess(command).wait().out;
} catch (const InputError&) {
    return "";
}

/// A site without debug information is named by its offset.
void resolve(const std::string& file, const SitesInFile& sites) {
    const std::string frames = frames_from_addr2line(file, sites.offsets);
    std::size_t begun = 0;
    for (std::string_view frame : split(frames, '\n')) {
        frame = frame.substr(0, frame.find(" (discriminator"));
        if (frame.starts_with("0x")) {
            ++begun;
        } else if (begun > 0 && !frame.empty() && is_users_frame(frame)) {
            std::string& chain = *sites.chains.at(begun - 1);
            if (!chain.empty()) chain += called_from;
            chain += std::filesystem::path(frame).lexically_normal().string();
        }
    }
    for (std::size_t index = 0; index < sites.chains.size(); ++index) {
        if (sites.chains[index]->empty()) *sites.chains[index] = "address " + sites.offsets[index];
    }
}

}  // namespace

Count line_of(const void* return_address) {
    auto& sites = device::immortal<CallSites>();
    const auto [place, is_new] = sites.lines.try_emplace(return_address, std::ssize(sites.addresses) + 1);
    if (is_new) sites.addresses.push_back(return_address);
    return place->second;
}

std::vector<std::string> source_chains() {
    auto& sites = device::immortal<CallSites>();
    const std::size_t known = sites.chains.size();
    sites.chains.resize(sites.addresses.size());
    std::map<std::string, SitesInFile> files;
    for (std::size_t index = known; index < sites.addresses.size(); ++index) {
        Dl_info symbol{};
        link_map* module = nullptr;
        dladdr1(sites.addresses[index], &symbol, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP);
        const bool is_library = module != nullptr && *module->l_name != '\0';
        SitesInFile& file = files[is_library ? module->l_name : fmt::format("/proc/{}/exe", getpid())];
        const std::uintptr_t in_the_call = reinterpret_cast<std::uintptr_t>(sites.addresses[index]) - 1;
        file.offsets.push_back(fmt::format("{:#x}", in_the_call - (module != nullptr ? module->l_addr : 0)));
        file.chains.push_back(&sites.chains[index]);
    }
    for (const auto& [file, in_file] : files) resolve(file, in_file);
    return sites.chains;
}

}  // namespace cubesim::ascendc
