#include "studies/checkpoint/json_file.hpp"

#include "base/error.hpp"
#include "base/files/mapped_file.hpp"
#include "base/text.hpp"

namespace cubesim {
namespace {

constexpr Bytes longest_json_file = 128 * mib;  // the index of a model with 10^12 weights takes 20 MB
constexpr Count max_json_containers = 100'000;

/// Blanks Python's extra numbers out with null, and refuses a text whose lists and objects would fill the memory.
std::string standard_json(std::string_view text) {
    std::string standard;
    standard.reserve(text.size());
    Count containers = 0;
    bool in_string = false;
    while (!text.empty()) {
        const std::size_t length = in_string && text.front() == '\\' ? std::min<std::size_t>(2, text.size()) : 1;
        std::string_view piece = text.substr(0, length);
        std::string_view written = piece;
        if (piece == "\"") in_string = !in_string;
        if (!in_string && (piece == "[" || piece == "{") && ++containers > max_json_containers)
            throw InputError("it has more than the limit of {} lists and objects", max_json_containers);
        for (const std::string_view number : {"NaN", "Infinity", "-Infinity"}) {
            if (in_string || !text.starts_with(number)) continue;
            piece = number;
            written = "null";
        }
        standard += written;
        text.remove_prefix(piece.size());
    }
    return standard;
}

}  // namespace

StoredJson parse_json_object(std::string text) {
    text = standard_json(text);
    try {
        StoredJson object = StoredJson::parse(text);
        if (!object.is_object()) throw InputError("it holds a JSON {}, not an object", object.type_name());
        return object;
    } catch (const StoredJson::exception& error) {
        throw InputError("it is not JSON: {:.200}", error.what());
    }
}

StoredJson read_json_object(const std::filesystem::path& file) {
    std::string text = read_text_file(file, longest_json_file);
    return naming_the_file(file, [&] { return parse_json_object(std::move(text)); });
}

const StoredJson& member_of(const StoredJson& object, std::string_view key) {
    static const StoredJson absent;
    const auto found = object.find(key);
    return found == object.end() ? absent : *found;
}

std::string text_member(const StoredJson& object, const std::string& key) {
    const StoredJson& member = member_of(object, key);
    return member.is_string() ? member.get<std::string>() : "";
}

}  // namespace cubesim
