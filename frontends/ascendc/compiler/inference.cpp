#include "frontends/ascendc/compiler/inference.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <vector>

#include "base/text.hpp"

namespace cubesim::ascendc {
namespace {

/// From a symbol to its section, and from a section to the symbols and sections that it mentions.
using References = std::multimap<std::string_view, std::string_view>;

References references_in(std::string_view dump) {
    constexpr std::string_view heading = "RELOCATION RECORDS FOR [";
    References references;
    std::string_view section;
    for (const std::string_view line : split(dump, '\n')) {
        const std::string_view last_word = line.substr(line.rfind(' ') + 1);
        if (line.starts_with(heading)) {
            section = line.substr(heading.size(), line.size() - heading.size() - 2);
        } else if (const std::size_t tab = line.find('\t'); tab != std::string_view::npos) {
            const std::size_t first = line.rfind(' ', tab) + 1;
            references.emplace(last_word, line.substr(first, tab - first));
        } else if (!section.empty() && !section.starts_with(".debug")) {
            references.emplace(section, last_word.substr(0, std::min(last_word.rfind("+0x"), last_word.rfind("-0x"))));
        }
    }
    return references;
}

std::set<std::string_view> reached_from(std::uint64_t site, const References& references) {
    const std::string entry = fmt::format("7ascendc5EntryILm{}E", site);
    std::vector<std::string_view> open;
    for (const auto& [from, to] : references) {
        if (from.find(entry) != std::string_view::npos && from.find("3runEPKv") != std::string_view::npos)
            open.push_back(from);
    }
    std::set<std::string_view> reached;
    while (!open.empty()) {
        const std::string_view name = open.back();
        open.pop_back();
        if (!reached.insert(name).second) continue;
        for (auto [next, end] = references.equal_range(name); next != end; ++next) open.push_back(next->second);
    }
    return reached;
}

/// A kernel for the cube alone need not keep its code from the vector cores. If it does keep it, then what is left to
/// them is meant for them, even if it only copies.
bool has_work(const std::set<std::string_view>& reached, CoreKind kind) {
    const auto calls = [&](std::string_view mangled) {
        const std::string name = fmt::format("5calls{}", mangled);
        return std::ranges::any_of(reached, [&](std::string_view each) {
            return each.starts_with("_ZN7cubesim7ascendc7perform") && each.find(name) != std::string_view::npos;
        });
    };
    if (kind == CoreKind::cube) return calls("8Multiply");
    const std::array others{"10CopyBlocks",   "12CopyElements",  "9CopyBytes",
                            "12CrossCoreSet", "13CrossCoreWait", "7SyncAll"};
    return calls("6vector") || (!calls("8Multiply") && std::ranges::any_of(others, calls));
}

}  // namespace

std::string sites_with_work(std::string_view dump, const LaunchSites& sites, CoreKind kind) {
    const References references = references_in(dump);
    std::string bytes(max_launch_sites, '\0');
    for (std::size_t index = 0; index < sites.indices.size(); ++index)
        bytes[index] = static_cast<char>(has_work(reached_from(sites.first + index, references), kind));
    return bytes;
}

}  // namespace cubesim::ascendc
