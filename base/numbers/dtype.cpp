#include "base/numbers/dtype.hpp"

#include <fmt/format.h>

#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cubesim {
namespace {

constexpr std::array<std::string_view, 8> dtype_names{"int8",   "int16",   "int32",    "int64",
                                                      "uint64", "float16", "bfloat16", "float32"};

}  // namespace

std::string_view name_of(DType dtype) { return dtype_names.at(static_cast<std::size_t>(dtype)); }

std::optional<DType> find_dtype(std::string_view name) {
    const std::string lower = lower_case(name);
    if (lower == "fp16") return DType::float16;
    if (lower == "bf16") return DType::bfloat16;
    if (lower == "fp32") return DType::float32;
    for (std::size_t index = 0; index < dtype_names.size(); ++index) {
        if (dtype_names[index] == lower) return static_cast<DType>(index);
    }
    return std::nullopt;
}

DType parse_dtype(std::string_view name) {
    if (const std::optional<DType> dtype = find_dtype(name)) return *dtype;
    throw InputError("unknown dtype '{:.60}': use one of {}", name, fmt::join(dtype_names, ", "));
}

}  // namespace cubesim
