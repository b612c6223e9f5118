// What a profiler's name and type for a task say about the kernel that ran.
#pragma once

#include <functional>
#include <string_view>

namespace cubesim {

/// Gives the profiler's name for an operator of interest that a word means, and nothing for any other word.
using OperatorLookup = std::function<std::string_view(std::string_view word)>;

struct TaskKind {
    std::string_view type;  ///< from the lookup; empty for another operator
    bool fused = false;     ///< the task ran other kernels too
};

/// Goes by the type, and by the name where the type is missing or names no operator.
TaskKind kind_of_task(std::string_view type, std::string_view name, const OperatorLookup& lookup);

/// Whether the kernel was compiled for its shape. The state alone does not tell: the replay of an ACL graph is
/// "static" too, though it launches the ordinary kernel.
bool is_compiled_for_its_shape(std::string_view state, std::string_view name);

}  // namespace cubesim
