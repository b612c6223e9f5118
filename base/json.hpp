#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace cubesim {

using Json = nlohmann::ordered_json;

/// Bytes in users' text that are not UTF-8 become U+FFFD.
inline std::string json_text(const Json& document, int indent = -1) {
    return document.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace cubesim
