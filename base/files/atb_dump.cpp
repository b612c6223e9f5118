#include "base/files/atb_dump.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "base/error.hpp"
#include "base/files/lfs_pointer.hpp"
#include "base/files/mapped_file.hpp"
#include "base/text.hpp"

namespace cubesim {
namespace {

constexpr std::size_t longest_atb_header = 64 * kib;
constexpr std::int64_t acl_format_nd = 2;
constexpr std::int64_t acl_format_nz = 29;

/// By their aclDataType.
constexpr std::array<std::pair<std::int64_t, DType>, 8> atb_types{{
    {0, DType::float32},
    {1, DType::float16},
    {2, DType::int8},
    {3, DType::int32},
    {6, DType::int16},
    {9, DType::int64},
    {10, DType::uint64},
    {27, DType::bfloat16},
}};

struct AtbHeader {
    std::map<std::string_view, std::string_view> values;
    std::size_t length = 0;

    std::string_view at(std::string_view key) const {
        if (!values.contains(key)) throw InputError("its ATB header has no {}", key);
        return values.at(key);
    }
};

AtbHeader read_atb_header(std::string_view file) {
    const std::string_view text = file.substr(0, longest_atb_header);
    AtbHeader header;
    while (!header.values.contains("$End")) {
        const std::size_t end = std::min(text.find('\n', header.length), text.size());
        const std::string_view line = text.substr(header.length, end - header.length);
        const std::size_t equals = line.find('=');
        if (end == longest_atb_header || equals == std::string_view::npos)
            throw InputError("its ATB header does not end in a line $End=1");
        header.values[trimmed(line.substr(0, equals))] = trimmed(line.substr(equals + 1));
        header.length = std::min(end + 1, text.size());
    }
    return header;
}

DType atb_dtype(std::int64_t code) {
    const auto* found = std::ranges::find(atb_types, code, [](const auto& entry) { return entry.first; });
    if (found == atb_types.end()) throw InputError("it holds aclDataType {}, which no operator here takes", code);
    return found->second;
}

/// ATB gives a blocked int8 matrix as (batch, columns / 32, rows, 32).
Shape fractal_shape(Shape dims) {
    if (dims.size() != 4 || dims[3] != int8_depth || dims[2] % fractal_rows != 0) return dims;
    Shape fractals{dims[1], dims[2] / fractal_rows, fractal_rows, int8_depth};
    if (dims[0] != 1) fractals.insert(fractals.begin(), dims[0]);
    return fractals;
}

TensorFile atb_tensor(const AtbHeader& header, const Tensor& file, std::size_t first_byte) {
    Tensor tensor{parse_shape(header.at("dims"), "a dimension"), atb_dtype(parse_integer(header.at("dtype"), "dtype")),
                  file.bytes.subspan(first_byte), file.owner};
    if (!tensor) throw InputError("it has a header and no values: dump the tensors, not only their descriptions");
    require_filled(tensor);
    const std::int64_t format =
        header.values.contains("format") ? parse_integer(header.at("format"), "format") : acl_format_nd;
    if (format != acl_format_nz) return {tensor, TensorFile::Kind::plain};
    tensor.shape = fractal_shape(tensor.shape);
    return {tensor, TensorFile::Kind::blocked};
}

/// A mapped file, and its header, which is empty if the file has only bytes.
struct AtbFile {
    Tensor bytes;
    AtbHeader header;

    explicit AtbFile(const std::filesystem::path& path) : bytes(map_file_range(path, 0, length_of_file(path))) {
        if (has_atb_header(bytes.chars())) header = read_atb_header(bytes.chars());
    }
};

}  // namespace

bool has_atb_header(std::string_view file) {
    return std::ranges::any_of(std::array{"$Version=", "$Object.", "dtype=", "format=", "dims=", "data="},
                               [&](std::string_view key) { return file.starts_with(key); });
}

TensorFile parse_atb_dump(const Tensor& file) {
    const AtbHeader header = read_atb_header(file.chars());
    return atb_tensor(header, file, header.length);
}

std::vector<std::filesystem::path> atb_references_from(const std::filesystem::path& file) {
    constexpr std::size_t max_references = 40;
    std::vector<std::filesystem::path> files{file};
    if (std::filesystem::is_empty(file)) return files;
    for (AtbFile last(file); last.header.values.contains("data"); last = AtbFile(files.back())) {
        const std::filesystem::path target =
            std::filesystem::canonical(files.back()).parent_path() / last.header.at("data");
        if (std::error_code absent; !std::filesystem::is_regular_file(target, absent))
            throw InputError("its values are in {:.500}, which is not there: copy that file too", target.string());
        if (files.size() > max_references) throw InputError("its data= leads in a circle of headers");
        require_no_lfs_pointer_at(target);
        files.push_back(target);
    }
    return files;
}

/// What the first header does not say of the tensor is taken from the last.
TensorFile read_atb_dump(const std::filesystem::path& file) {
    AtbFile first(file);
    const AtbFile last(atb_references_from(file).back());
    first.header.values.insert(last.header.values.begin(), last.header.values.end());
    return atb_tensor(first.header, last.bytes, last.header.length);
}

}  // namespace cubesim
