#include "studies/device/call_log.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <locale>

namespace cubesim {
namespace {

std::string matrix_layout_text(const Call& call, const Plan& plan, const TensorSlot& slot) {
    const TensorDescription& tensor = *call.tensors[slot];
    std::string text = fmt::format("{} view {}, strides {}, storage {}", slot.api_name, shape_text(tensor.shape),
                                   shape_text(tensor.strides.empty() ? dense_strides(tensor.shape) : tensor.strides),
                                   shape_text(tensor.storage_shape));
    // A transposed view inverts the flag, which is the usual surprise.
    const std::string flag = fmt::format("transpose_{}", slot.name);
    if (const bool* given = std::get_if<bool>(&call.attributes[flag])) {
        text += fmt::format(", transpose{}{} {}, in effect {}", std::toupper(slot.api_name[0], std::locale::classic()),
                            slot.api_name.substr(1), *given, plan.fields()[flag] == Value(true));
    }
    return text;
}

}  // namespace

std::string call_log_line(const Call& call, const Plan& plan) {
    const Summary summary = plan.summary();
    std::vector<std::string> parts{summary.title};
    for (const TensorUse& use : plan.uses) {
        if (!use.slot.is_output() && use.shape.size() >= 2 && call.tensors[use.slot])
            parts.push_back(matrix_layout_text(call, plan, use.slot));
    }
    std::vector<std::string> launches;
    for (const Launch& launch : plan.program().launches) launches.push_back(launch.name);
    return fmt::format("{}; kernel {}; launches {}", fmt::join(parts, "; "), summary.kernel, fmt::join(launches, ", "));
}

}  // namespace cubesim
