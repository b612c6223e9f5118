#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>

namespace cubesim {

/// Its keys are sorted, so that an object with an entry for every tensor is quick to build and to search.
using StoredJson = nlohmann::json;

/// Python's NaN and Infinity read as null. Throws InputError.
StoredJson parse_json_object(std::string text);

/// The same of a file, which the InputError names.
StoredJson read_json_object(const std::filesystem::path& file);

/// Null if `object` is no object or has no such key.
const StoredJson& member_of(const StoredJson& object, std::string_view key);

/// Empty unless the member is a string.
std::string text_member(const StoredJson& object, const std::string& key);

}  // namespace cubesim
