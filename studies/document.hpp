// Every study answers with a JSON document. The front ends print or wrap it, and the reports draw it.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <string>

#include "model/quantities.hpp"

namespace cubesim {

using Json = nlohmann::ordered_json;

/// Users store these documents, so a key is never removed or given another meaning without a new version.
constexpr int result_format_version = 1;

inline Json new_document(const char* command) {
    return {{"format_version", result_format_version}, {"command", command}};
}

/// Bytes in users' text that are not UTF-8 become U+FFFD.
inline std::string json_text(const Json& document, int indent = -1) {
    return document.dump(indent, ' ', false, Json::error_handler_t::replace);
}

/// Called now and then with the share of a long study that is done. It may throw to stop the study.
using Progress = std::function<void(double)>;

}  // namespace cubesim
