#include "base/files/npy.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cubesim {
namespace {

// A file starts with the magic, two bytes of version, and the header's length: 16 bits in version 1, and later 32.
constexpr std::string_view npy_magic = "\x93NUMPY";
constexpr std::size_t npy_length_at = npy_magic.size() + 2;
constexpr std::size_t npy_1_header_at = npy_length_at + sizeof(std::uint16_t);
constexpr std::size_t npy_2_header_at = npy_length_at + sizeof(std::uint32_t);
constexpr int newest_npy_version = 3;
constexpr std::size_t longest_npy_header = 64 * kib;

constexpr std::array<std::pair<std::string_view, DType>, 9> npy_types{{
    {"i1", DType::int8},
    {"i2", DType::int16},
    {"i4", DType::int32},
    {"i8", DType::int64},
    {"u8", DType::uint64},
    {"f2", DType::float16},
    {"V2", DType::bfloat16},
    {"f4", DType::float32},
    {"u2", DType::bfloat16},
}};

/// What follows a key of the header's dictionary.
std::string_view value_after(std::string_view header, std::string_view key) {
    const std::size_t colon = header.find(':', header.find(key));
    if (colon == std::string_view::npos) throw InputError("its header has no {}", key);
    return trimmed(header.substr(colon + 1));
}

std::string_view enclosed(std::string_view text, std::string_view opening, std::string_view closing,
                          std::string_view what) {
    const std::size_t end = text.find_first_of(closing, 1);
    if (text.find_first_of(opening) != 0 || end == std::string_view::npos)
        throw InputError("its header has no plain {}", what);
    return trimmed(text.substr(1, end - 1));
}

DType npy_dtype(std::string_view type, std::optional<DType> bits_of) {
    if (bits_of && type == fmt::format("u{}", size_of(*bits_of))) return *bits_of;
    const auto* found = std::ranges::find(npy_types, type, [](const auto& entry) { return entry.first; });
    if (found != npy_types.end()) return found->second;
    if (type == "f8")
        throw InputError(
            "it holds float64, which the operator never takes: save an input with .astype(np.float32), and a reference "
            "in the output's type");
    if (type == "u1")
        throw InputError(
            "it holds uint8, but the operator takes int8: save it with .view(np.int8) if those are the bytes");
    throw InputError("it holds NumPy type '{:.20}', which the operator never takes", type);
}

Tensor in_c_order(const Tensor& tensor) {
    Shape strides = dense_strides({tensor.shape.rbegin(), tensor.shape.rend()});
    std::ranges::reverse(strides);
    Tensor copy = Tensor::allocate(tensor.shape, tensor.dtype);
    gather_strided(copy.bytes.data(), tensor.bytes.data(), tensor.shape, strides, size_of(tensor.dtype));
    return copy;
}

Tensor byte_swapped(const Tensor& tensor) {
    Tensor copy = Tensor::allocate(tensor.shape, tensor.dtype);
    for (std::size_t i = 0; i < tensor.bytes.size(); ++i) copy.bytes[i] = tensor.bytes[i ^ (size_of(tensor.dtype) - 1)];
    return copy;
}

}  // namespace

Tensor parse_npy(const Tensor& file, std::optional<DType> bits_of) {
    const std::string_view text = file.chars();
    if (text.starts_with("PK")) throw InputError("it is a zip archive (.npz or .pt): save one array with np.save");
    const int version = text.starts_with(npy_magic) && text.size() >= npy_2_header_at ? text[npy_magic.size()] : 0;
    if (version < 1 || version > newest_npy_version) throw InputError("it is not a .npy file");
    const std::size_t header_start = version == 1 ? npy_1_header_at : npy_2_header_at;
    const std::byte* length = &file.bytes[npy_length_at];
    const std::size_t header_size = version == 1 ? load<std::uint16_t>(length) : load<std::uint32_t>(length);
    if (header_start + header_size > text.size()) throw InputError("it is cut short inside its header");
    const std::string_view header = text.substr(header_start, std::min(header_size, longest_npy_header));

    const std::string_view descr = enclosed(value_after(header, "descr"), "'\"", "'\"", "type");
    std::string_view sizes = enclosed(value_after(header, "shape"), "(", ")", "shape");
    if (sizes.ends_with(',')) sizes.remove_suffix(1);
    Tensor tensor{parse_shape(sizes, "a dimension"),
                  npy_dtype(descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0), bits_of),
                  file.bytes.subspan(header_start + header_size), file.owner};
    require_filled(tensor);
    if (value_after(header, "fortran_order").starts_with("True")) tensor = in_c_order(tensor);
    return descr.starts_with('>') ? byte_swapped(tensor) : tensor;
}

std::string npy_header(const Tensor& tensor) {
    constexpr Bytes before_header = npy_1_header_at;
    constexpr Bytes alignment = 64;
    const auto* type = std::ranges::find(npy_types, tensor.dtype, [](const auto& entry) { return entry.second; });
    std::string header =
        fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({},), }}",
                    tensor.dtype == DType::int8 ? '|' : '<', type->first, fmt::join(tensor.shape, ", "));
    header.resize(round_up(before_header + std::ssize(header) + 1, alignment) - before_header, ' ');
    header.back() = '\n';
    const std::string version{1, 0};
    const std::string length{static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
    return std::string(npy_magic) + version + length + header;
}

}  // namespace cubesim
