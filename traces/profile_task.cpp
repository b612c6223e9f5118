#include "traces/profile_task.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace cubesim {
namespace {

/// What `msprof op` has in its column of types.
constexpr std::array core_types{"mix", "cube", "vector", "aic", "aiv", "mix_aic", "mix_aiv"};

bool has_part(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

/// An aclnn call names its tasks CALL_STEP_TYPE. A graph gives a path of scopes, the last of which holds the type.
std::string_view type_in_name(std::string_view name, const OperatorLookup& lookup) {
    if (const std::string_view whole = lookup(name); !whole.empty()) return whole;
    const std::vector<std::string_view> words = split(name.substr(name.rfind('/') + 1), '_');
    if (name.starts_with("aclnn")) return words.empty() ? "" : lookup(words.back());
    for (const std::string_view word : words) {
        if (const std::string_view type = lookup(word); !type.empty()) return type;
    }
    return "";
}

/// A SuperKernel is named ..._start_FIRST_end_LAST after the first and the last of its kernels.
TaskKind kind_of_superkernel(std::string_view name, const OperatorLookup& lookup) {
    constexpr std::string_view start_mark = "_start_";
    constexpr std::string_view end_mark = "_end_";
    const std::size_t start = name.find(start_mark);
    const std::size_t end = start == std::string_view::npos ? start : name.find(end_mark, start + start_mark.size());
    const bool holds_one = end != std::string_view::npos &&
                           name.substr(0, end).substr(start + start_mark.size()) == name.substr(end + end_mark.size());
    return {type_in_name(name, lookup), !holds_one};
}

}  // namespace

TaskKind kind_of_task(std::string_view type, std::string_view name, const OperatorLookup& lookup) {
    const std::string lower = lower_case(type);
    if (lower == "superkernel" || (type.empty() && name.starts_with("sk_"))) return kind_of_superkernel(name, lookup);
    if (type.empty() || std::ranges::count(core_types, lower) > 0) return {type_in_name(name, lookup)};
    return {type.starts_with("aclnn") ? type_in_name(type, lookup) : lookup(type)};
}

bool is_compiled_for_its_shape(std::string_view state, std::string_view name) {
    const std::string lower = lower_case(name);
    if (has_part(lower, "static_kernel")) return true;
    // The binaries that CANN ships for any shape are named after their mode.
    const bool is_ordinary =
        lower.starts_with("aclnn") || has_part(lower, "high_performance") || has_part(lower, "high_precision");
    return lower_case(state) == "static" && !is_ordinary;
}

}  // namespace cubesim
