#include "base/files/safetensors.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.hpp"
#include "base/files/lfs_pointer.hpp"
#include "base/files/mapped_file.hpp"

namespace cubesim {
namespace {

using HeaderJson = nlohmann::json;

constexpr Bytes header_length_bytes = 8;
constexpr Bytes longest_safetensors_header = 100'000'000;  // the reference library's limit
constexpr Count max_values_in_entry = 4096;

struct SafetensorsType {
    std::string_view name;
    Bytes size;
    std::optional<DType> dtype;
};

/// Types that are not listed, such as those below a byte, are passed on without a check of their size.
constexpr std::array<SafetensorsType, 15> safetensors_types{{
    {"I8", 1, DType::int8},
    {"I16", 2, DType::int16},
    {"I32", 4, DType::int32},
    {"I64", 8, DType::int64},
    {"U64", 8, DType::uint64},
    {"F16", 2, DType::float16},
    {"BF16", 2, DType::bfloat16},
    {"F32", 4, DType::float32},
    {"BOOL", 1},
    {"U8", 1},
    {"F8_E4M3", 1},
    {"F8_E5M2", 1},
    {"U16", 2},
    {"U32", 4},
    {"F64", 8},
}};

std::string_view safetensors_header_text(std::string_view start, Bytes file_length) {
    require_no_lfs_pointer(start);
    if (start.starts_with("PK\3\4")) throw InputError("it is a zip archive, as torch.save writes, not safetensors");
    if (std::ssize(start) <= header_length_bytes) throw InputError("it is cut short inside its header");
    if (start[header_length_bytes] != '{') throw InputError("it is not a safetensors file: it has no JSON header");
    const auto length = load<std::uint64_t>(reinterpret_cast<const std::byte*>(start.data()));
    if (length > longest_safetensors_header)
        throw InputError("its header claims {} bytes, and the format allows {}", length, longest_safetensors_header);
    if (header_length_bytes + static_cast<Bytes>(length) > file_length)
        throw InputError("it is cut short inside its header");
    return start.substr(header_length_bytes, length);
}

std::vector<std::int64_t> sizes_in_entry(const HeaderJson& entry, const char* key, std::string_view name) {
    constexpr std::uint64_t largest = std::uint64_t{1} << 50;
    const auto is_size = [](const HeaderJson& size) {
        return size.is_number_unsigned() && size.get<std::uint64_t>() <= largest;
    };
    const auto list = entry.find(key);
    if (list == entry.end() || !list->is_array() || !std::all_of(list->begin(), list->end(), is_size))
        throw InputError("its header is damaged: {:.200} has no valid {}", name, key);
    return list->get<std::vector<std::int64_t>>();
}

SafetensorsEntry safetensors_entry(const std::string& name, const HeaderJson& fields, Bytes data_start) {
    const auto type = fields.find("dtype");
    if (type == fields.end() || !type->is_string())
        throw InputError("its header is damaged: {:.200} has no valid dtype", name);
    const std::vector<Bytes> range = sizes_in_entry(fields, "data_offsets", name);
    if (range.size() != 2 || range[0] > range[1])
        throw InputError("its header is damaged: {:.200} has no valid data_offsets", name);
    SafetensorsEntry entry{.name = name,
                           .type = type->get<std::string>(),
                           .shape = sizes_in_entry(fields, "shape", name),
                           .offset = data_start + range[0],
                           .size = range[1] - range[0]};

    const auto* known = std::ranges::find(safetensors_types, entry.type, &SafetensorsType::name);
    if (known == safetensors_types.end()) return entry;
    entry.dtype = known->dtype;
    const double wanted = std::ranges::count(entry.shape, 0) > 0 ? 0 : approximate_count(entry.shape) * known->size;
    if (wanted != static_cast<double>(entry.size)) {
        throw InputError("its header is damaged: {:.200} is {} {}, which takes {:.15g} bytes, but is given {}", name,
                         entry.type, shape_text(entry.shape), wanted, entry.size);
    }
    return entry;
}

/// Each entry's JSON is dropped once it is converted, since a header can describe half a million tensors.
std::vector<SafetensorsEntry> safetensors_entries(std::string_view header) {
    using Event = HeaderJson::parse_event_t;
    const Bytes data_start = header_length_bytes + std::ssize(header);
    std::vector<SafetensorsEntry> entries;
    std::string name;
    Count values = 0;
    const auto convert = [&](int depth, Event event, HeaderJson& parsed) {
        if (depth == 1 && event == Event::key) {
            name = parsed.get<std::string>();
            values = 0;
        }
        const bool is_metadata = name == "__metadata__";
        if (depth > 3 || (!is_metadata && ++values > max_values_in_entry))
            throw InputError("its header is damaged: {:.200} is too large to describe a tensor", name);
        const bool ends_entry = event == Event::object_end || event == Event::array_end || event == Event::value;
        if (depth != 1 || !ends_entry) return depth <= 1 || !is_metadata;
        if (!is_metadata) entries.push_back(safetensors_entry(name, parsed, data_start));
        return false;
    };
    try {
        std::ignore = HeaderJson::parse(header, convert);
    } catch (const HeaderJson::exception& error) {
        throw InputError("its header is damaged: {:.200}", error.what());
    }
    return entries;
}

void require_tiled_file(const std::vector<SafetensorsEntry>& entries, Bytes data_start, Bytes file_length) {
    std::set<std::string_view> names;
    Bytes end = data_start;
    for (const SafetensorsEntry& entry : entries) {
        if (!names.insert(entry.name).second) throw InputError("its header names {:.200} twice", entry.name);
        if (entry.offset != end) {
            throw InputError("its header is damaged: {:.200} {} the tensor before it", entry.name,
                             entry.offset < end ? "overlaps" : "leaves a gap after");
        }
        end += entry.size;
    }
    if (end != file_length) {
        throw InputError("{}its header describes {} bytes, but it has {}", end > file_length ? "it is cut short: " : "",
                         end, file_length);
    }
}

}  // namespace

std::vector<SafetensorsEntry> parse_safetensors_header(std::string_view start, Bytes file_length) {
    const std::string_view header = safetensors_header_text(start, file_length);
    std::vector<SafetensorsEntry> entries = safetensors_entries(header);
    std::ranges::sort(entries, {}, [](const SafetensorsEntry& entry) { return std::pair(entry.offset, entry.size); });
    require_tiled_file(entries, header_length_bytes + std::ssize(header), file_length);
    return entries;
}

std::vector<SafetensorsEntry> list_safetensors(const std::filesystem::path& file) {
    const Bytes length = length_of_file(file);
    const Tensor start = map_file_range(file, 0, std::min(length, header_length_bytes + longest_safetensors_header));
    return naming_the_file(file, [&] { return parse_safetensors_header(start.chars(), length); });
}

Tensor map_safetensor(const std::filesystem::path& file, const SafetensorsEntry& entry) {
    if (!entry.dtype) {
        throw InputError("{}: {:.200} holds {:.20}, which no operator here takes", file.string(), entry.name,
                         entry.type);
    }
    if (entry.size == 0)
        throw InputError("{}: {:.200} is empty: its shape is {}", file.string(), entry.name, shape_text(entry.shape));
    const Tensor bytes = map_file_range(file, entry.offset, entry.size);
    expect_reading(bytes);
    return {entry.shape, *entry.dtype, bytes.bytes, bytes.owner};
}

}  // namespace cubesim
