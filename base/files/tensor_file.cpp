#include "base/files/tensor_file.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files/atb_dump.hpp"
#include "base/files/lfs_pointer.hpp"
#include "base/files/mapped_file.hpp"
#include "base/files/npy.hpp"
#include "base/files/safetensors.hpp"
#include "base/text.hpp"

namespace cubesim {
namespace {

constexpr std::string_view safetensors_extension = ".safetensors";

std::string extension_of(const std::filesystem::path& name) { return lower_case(name.extension().string()); }

/// The few names that end most like `wanted`, or begin most like it.
std::string similar_names(const std::vector<SafetensorsEntry>& entries, std::string_view wanted) {
    constexpr std::size_t shown = 4;
    std::vector<std::string_view> names;
    names.reserve(entries.size());
    for (const SafetensorsEntry& entry : entries) names.emplace_back(entry.name);
    std::ranges::stable_sort(names, std::greater(), [&](std::string_view name) {
        const auto start = std::mismatch(name.begin(), name.end(), wanted.begin(), wanted.end()).first;
        const auto end = std::mismatch(name.rbegin(), name.rend(), wanted.rbegin(), wanted.rend()).first;
        return (start - name.begin()) + (end - name.rbegin());
    });
    names.resize(std::min(names.size(), shown));
    return fmt::format("{:.200}{}", fmt::join(names, ", "), entries.size() > shown ? " and others" : "");
}

Tensor read_safetensor(const std::filesystem::path& file, std::string_view wanted) {
    const std::vector<SafetensorsEntry> entries = list_safetensors(file);
    if (entries.empty()) throw InputError("{}: it holds no tensor", file.string());
    if (wanted.empty() && entries.size() == 1) return map_safetensor(file, entries.front());
    if (wanted.empty())
        throw InputError("{0}: write {0}:NAME to choose among {1}", file.string(), similar_names(entries, wanted));
    const auto found = std::ranges::find(entries, wanted, &SafetensorsEntry::name);
    if (found == entries.end())
        throw InputError("{}: it has no tensor {:.200}, but {}", file.string(), wanted, similar_names(entries, wanted));
    return map_safetensor(file, *found);
}

}  // namespace

std::filesystem::path file_of_tensor(const std::filesystem::path& name) {
    const std::size_t extension = lower_case(name.string()).find(fmt::format("{}:", safetensors_extension));
    if (extension == std::string::npos) return name;
    return name.string().substr(0, extension + safetensors_extension.size());
}

std::vector<std::filesystem::path> files_of_tensor(const std::filesystem::path& name) {
    std::error_code absent;
    if (extension_of(name) != ".bin" || !std::filesystem::is_regular_file(name, absent)) return {file_of_tensor(name)};
    return naming_the_file(name, [&] { return atb_references_from(name); });
}

TensorFile read_tensor_file(const std::filesystem::path& name, std::optional<DType> bits_of) {
    const std::filesystem::path file = file_of_tensor(name);
    const std::string extension = extension_of(file);
    if (extension == safetensors_extension)
        return {read_safetensor(file, file == name ? "" : name.string().substr(file.string().size() + 1))};
    if (extension != ".npy" && extension != ".bin") {
        throw InputError(
            "{}: a tensor's file must end in .npy, in .bin for raw bytes or an ATB dump, or in "
            ".safetensors:NAME",
            name.string());
    }
    const Tensor bytes = map_file_range(file, 0, length_of_file(file));
    return naming_the_file(file, [&]() -> TensorFile {
        require_no_lfs_pointer(bytes.chars());
        if (extension == ".npy") return {parse_npy(bytes, bits_of)};
        if (has_atb_header(bytes.chars())) return read_atb_dump(file);
        return {bytes, TensorFile::Kind::raw};
    });
}

Tensor interpret_raw(const std::filesystem::path& name, const Tensor& bytes, DType dtype,
                     const std::vector<Shape>& shapes) {
    const auto bytes_of = [&](const Shape& shape) {
        return std::ranges::count(shape, 0) > 0 ? 0 : approximate_count(shape) * row_of(dtype).bits / 8;
    };
    const auto shape = std::ranges::find(shapes, static_cast<double>(bytes.bytes.size()), bytes_of);
    if (shape == shapes.end()) {
        throw InputError(
            "{}: it has {} bytes, but {} {} takes {:.15g}; a .bin file gets its sizes and type from the options",
            name.string(), bytes.bytes.size(), name_of(dtype), shape_text(shapes.front()), bytes_of(shapes.front()));
    }
    return {*shape, dtype, bytes.bytes, bytes.owner};
}

Tensor read_vector_file(const std::filesystem::path& name, DType raw_dtype) {
    const auto [tensor, kind] = read_tensor_file(name);
    if (kind != TensorFile::Kind::raw) return tensor;
    return interpret_raw(name, tensor, raw_dtype, {{ceil_div(tensor.size(), size_of(raw_dtype))}});
}

void require_tensor_output_name(const std::filesystem::path& name) {
    if (extension_of(name) != ".npy" && extension_of(name) != ".bin")
        throw InputError("{}: a tensor's file must end in .npy, or in .bin for raw bytes", name.string());
}

std::string tensor_file_header(const std::filesystem::path& name, const Tensor& tensor) {
    require_tensor_output_name(name);
    return extension_of(name) == ".npy" ? npy_header(tensor) : "";
}

}  // namespace cubesim
