// Reading and writing SoC descriptions: a base, then parameters in tables named after their evidence.
#include "model/chip/soc.hpp"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

#include "base/error.hpp"
#include "base/numbers/float_environment.hpp"
#include "base/text.hpp"
#include "model/chip/soc_names.hpp"
#include "model/chip/soc_parameters.hpp"
#include "model/chip/soc_upgrade.hpp"

namespace cubesim {
namespace {

constexpr std::int64_t soc_format_version = 3;
constexpr Bytes soc_file_limit = 64 * kib;
constexpr std::string_view vendor_prefix = "Ascend";
constexpr std::array all_evidence{Evidence::chip, Evidence::documented, Evidence::measured, Evidence::assumed,
                                  Evidence::fitted};

struct Description {
    std::string_view name;
    std::string_view toml;
};

constexpr Description builtin_descriptions[] = {
#include "soc_descriptions.inc"
};

const Description* find_builtin(std::string_view name) {
    const std::string wanted = lower_case(trimmed(name));
    for (const Description& description : builtin_descriptions) {
        const std::string known = lower_case(description.name);
        if (known == wanted || known == lower_case(vendor_prefix) + wanted) return &description;
    }
    return nullptr;
}

std::string text_value(const toml::node& node, std::string_view key) {
    if (!node.is_string()) throw InputError("{} must be text in quotes", key);
    return *node.value<std::string>();
}

/// `old_base` is null unless the file has an earlier version, which soc.upgraded_from then gives.
void read_parameters(const toml::table& table, Evidence evidence, Soc& soc, const Soc* old_base) {
    for (const auto& [key, node] : table) {
        const std::string parameter = lower_case(key.str());
        const std::optional<double> value = node.value<double>();
        if (!value) throw InputError("line {}: {} must be a number", node.source().begin.line, parameter);
        if (old_base != nullptr && upgrade_parameter(soc, *old_base, parameter, *value, evidence)) continue;
        set_parameter(soc, parameter, *value);
        soc.evidence[parameter] = evidence;
    }
}

void read_entries(const toml::table& file, Soc& soc, const Soc* old_base = nullptr) {
    for (const auto& [key, node] : file) {
        const std::string entry = lower_case(key.str());
        const auto* evidence = std::ranges::find(all_evidence, entry, [](Evidence each) { return name_of(each); });
        if (evidence != all_evidence.end() && node.is_table()) {
            read_parameters(*node.as_table(), *evidence, soc, old_base);
        } else if (entry == "name") {
            soc.name = text_value(node, entry);
        } else if (entry == "product") {
            soc.product = text_value(node, entry);
        } else if (entry != "base" && entry != "format_version") {
            throw InputError(
                "line {}: unknown entry '{:.60}'; figures go under [chip], [documented], [measured], "
                "[assumed] or [fitted]",
                node.source().begin.line, entry);
        }
    }
}

Soc read_builtin(const Description& description);

Soc read_base(const toml::table& file) {
    const std::optional<std::string> base = file["base"].value<std::string>();
    if (!base) throw InputError("it must name the SoC that it builds on, as in base = \"{}\"", default_soc_name);
    const Description* description = find_builtin(*base);
    if (description == nullptr) refuse_soc_name(*base);
    return read_builtin(*description);
}

Soc read_builtin(const Description& description) {
    const toml::table file = toml::parse(description.toml);
    Soc soc = file.contains("base") ? read_base(file) : Soc{};
    if (description.name == "atlas_310p") soc.family = Family::atlas_310p;
    soc.name = soc.base = description.name;
    soc.device_runs = 0;  // a part does not inherit another's measurements
    read_entries(file, soc);
    return soc;
}

}  // namespace

std::vector<std::string> builtin_soc_names() {
    std::vector<std::string> names;
    for (const Description& description : builtin_descriptions) {
        if (description.name.starts_with(vendor_prefix)) names.emplace_back(description.name);
    }
    std::ranges::sort(names);
    return names;
}

Soc builtin_soc(std::string_view name) {
    const DefaultFloatEnvironment environment;
    const Description* description = find_builtin(name);
    if (description == nullptr || !description->name.starts_with(vendor_prefix)) refuse_soc_name(name);
    return read_builtin(*description);
}

Soc load_soc(std::string_view name_or_path) {
    std::error_code unreadable;
    if (find_builtin(name_or_path) != nullptr || !std::filesystem::exists(name_or_path, unreadable))
        return builtin_soc(name_or_path);
    return parse_soc(read_text_file(name_or_path, soc_file_limit), name_or_path);
}

Soc parse_soc(std::string_view toml, std::string_view origin) {
    const DefaultFloatEnvironment environment;
    try {
        const toml::table file = toml::parse(toml);
        const std::int64_t version = file["format_version"].value<std::int64_t>().value_or(0);
        if (version < 1 || version > soc_format_version)
            throw InputError("this release reads SoC files that say format_version = 1 to {}", soc_format_version);
        const Soc base = read_base(file);
        Soc soc = base;
        const bool is_old = version < soc_format_version;
        if (is_old) soc.upgraded_from = version;
        read_entries(file, soc, is_old ? &base : nullptr);
        return soc;
    } catch (const toml::parse_error& error) {
        throw InputError("{}: line {}: {}", origin, error.source().begin.line, error.description());
    } catch (const InputError& error) {
        throw InputError("{}: {}", origin, error.what());
    }
}

std::string describe_soc(const Soc& soc) {
    std::ostringstream heading;
    heading << toml::table{{"name", soc.name}, {"product", soc.product}, {"base", soc.base}};
    std::string text = fmt::format("format_version = {}\n{}\n", soc_format_version, heading.str());
    for (const std::string& note : soc.upgrade_notes)
        text += fmt::format("# From version {}: {}.\n", soc.upgraded_from, note);
    for (const Evidence evidence : all_evidence) {
        text += fmt::format("\n[{}]\n", name_of(evidence));
        for (const Parameter& parameter : soc_parameters()) {
            if (soc.evidence_of(parameter.key) != evidence) continue;
            text += fmt::format("{:<44} # {}\n", fmt::format("{} = {}", parameter.key, parameter.of(soc)),
                                parameter.meaning);
        }
    }
    return text;
}

}  // namespace cubesim
