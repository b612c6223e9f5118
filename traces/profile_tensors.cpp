#include "traces/profile_tensors.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cubesim {
namespace {

constexpr std::size_t max_profiled_tensors = 1024;

struct ProfilerType {
    DType dtype;
    std::string_view name;
    std::string_view short_name;  ///< as people write it in tables of their own
};

constexpr std::array profiler_types{
    ProfilerType{DType::int8, "INT8", "s8"},         ProfilerType{DType::int32, "INT32", "s32"},
    ProfilerType{DType::int64, "INT64", "s64"},      ProfilerType{DType::uint64, "UINT64", "u64"},
    ProfilerType{DType::float16, "FLOAT16", "fp16"}, ProfilerType{DType::bfloat16, "DT_BF16", "bf16"},
    ProfilerType{DType::float32, "FLOAT", "fp32"},   ProfilerType{DType::int4, "DT_INT4", "s4"},
};

std::string bare_type_name(std::string_view name) {
    std::string bare = lower_case(name);
    for (const std::string_view prefix : {"dt_", "torch."}) {
        if (bare.starts_with(prefix)) bare.erase(0, prefix.size());
    }
    return bare;
}

void read_tensor_type(std::string_view name, ProfiledTensor& tensor) {
    const std::string bare = bare_type_name(name);
    if (bare.empty() || bare == "undefined") return;
    for (const ProfilerType& type : profiler_types) {
        if (bare == bare_type_name(type.name) || bare == name_of(type.dtype) || bare == type.short_name)
            tensor.dtype = type.dtype;
    }
    if (!tensor.dtype) tensor.other_dtype = name.substr(0, 40);
}

std::string_view profiler_type_name(const ProfiledTensor& tensor) {
    if (tensor.dtype == DType::int16) return "INT16";  // only a user's own program has such a tensor
    if (tensor.dtype) return std::ranges::find(profiler_types, *tensor.dtype, &ProfilerType::dtype)->name;
    return tensor.other_dtype.empty() ? "DT_UNDEFINED" : std::string_view(tensor.other_dtype);
}

}  // namespace

std::array<std::string, 3> tensor_cells(const std::vector<ProfiledTensor>& tensors) {
    std::vector<std::string> shapes;
    std::vector<std::string_view> dtypes;
    std::vector<std::string_view> formats;
    for (const ProfiledTensor& tensor : tensors) {
        shapes.push_back(fmt::to_string(fmt::join(tensor.shape, ",")));
        dtypes.push_back(profiler_type_name(tensor));
        formats.emplace_back(tensor.format == Format::nz ? "FRACTAL_NZ" : "ND");
    }
    return {fmt::format("\"{}\"", fmt::join(shapes, ";")), fmt::to_string(fmt::join(dtypes, ";")),
            fmt::to_string(fmt::join(formats, ";"))};
}

std::vector<ProfiledTensor> tensors_in(std::string_view shapes, std::string_view dtypes, std::string_view formats) {
    std::string unquoted(shapes);
    std::erase(unquoted, '"');
    const std::vector<std::string_view> each_shape = split(unquoted, ';');
    const std::vector<std::string_view> each_dtype = split(dtypes, ';');
    const std::vector<std::string_view> each_format = split(formats, ';');
    const std::size_t count = each_shape.empty() ? each_dtype.size() : each_shape.size();
    if (count > max_profiled_tensors) throw InputError("it lists more than {} tensors", max_profiled_tensors);

    std::vector<ProfiledTensor> tensors(count);
    for (std::size_t index = 0; index < count; ++index) {
        ProfiledTensor& tensor = tensors[index];
        if (index < each_shape.size()) tensor.shape = parse_shape(each_shape[index], "a dimension");
        if (index < each_dtype.size()) read_tensor_type(each_dtype[index], tensor);
        if (index < each_format.size() && lower_case(each_format[index]).ends_with("nz")) tensor.format = Format::nz;
    }
    return tensors;
}

}  // namespace cubesim
