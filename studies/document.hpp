// Every study answers with a JSON document. The front ends print or wrap it, and the reports draw it.
#pragma once

#include "base/interrupt.hpp"
#include "base/json.hpp"
#include "base/quantities.hpp"

namespace cubesim {

/// Users store these documents, so a key is never removed or given another meaning without a new version.
constexpr int result_format_version = 1;

inline Json new_document(const char* command) {
    return {{"format_version", result_format_version}, {"command", command}};
}

}  // namespace cubesim
