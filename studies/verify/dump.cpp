#include "studies/verify/dump.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/files/mapped_file.hpp"
#include "base/files/tensor_file.hpp"
#include "kernels/toolkit/int4.hpp"

namespace cubesim {
namespace {

/// The counts of elements after which a dimension's index advances.
std::set<Elements> seams_of(const Shape& shape) {
    const Shape strides = dense_strides(shape);
    std::set<Elements> seams(strides.begin(), strides.end());
    seams.insert({1, element_count(shape)});
    return seams;
}

/// One shape joins neighbouring dimensions of the other, and unless one is flat their rows are equally long.
bool is_same_arrangement(const Shape& one, const Shape& other) {
    if (element_count(one) != element_count(other)) return false;
    if (one.size() < 2 || other.size() < 2) return true;
    return one.back() == other.back() && (std::ranges::includes(seams_of(one), seams_of(other)) ||
                                          std::ranges::includes(seams_of(other), seams_of(one)));
}

/// Widening keeps every bit but those of a NaN, so any NaN becomes the device's.
Tensor narrowed_dump(const Tensor& wide, DType dtype) {
    Tensor narrow = Tensor::allocate(wide.shape, dtype);
    for (Elements index = 0; index < wide.size(); ++index) {
        const float value = wide.as_float(index);
        store_bits(dtype, narrow.bytes.data(), index, float_bits(dtype, value));
        if (!std::isnan(value) && narrow.as_float(index) != value) {
            throw InputError(
                "it holds float32, and element {} is {}, which the {} output cannot be: check --out-dtype, or round a "
                "reference to that type first",
                index, value, name_of(dtype));
        }
    }
    return narrow;
}

}  // namespace

std::string dump_name(const TensorSlot& output) {
    constexpr std::string_view prefix = "out";
    return output.name.starts_with(prefix) ? fmt::format("expected{}", output.name.substr(prefix.size()))
                                           : fmt::format("expected_{}", output.name);
}

Tensor as_dump_of(const TensorUse& output, const Tensor& given) {
    const Tensor dump = output.dtype == DType::int4 ? as_int4(given, "the dump") : given;
    const bool widened = dump.dtype == DType::float32 && is_float(output.dtype) && output.dtype != dump.dtype;
    if (dump.dtype != output.dtype && !widened) {
        throw InputError(
            "it holds {}, but the output is {}: check --out-dtype, and save the dump in the type that the device wrote",
            name_of(dump.dtype), name_of(output.dtype));
    }
    if (!is_same_arrangement(dump.shape, output.shape))
        throw InputError("it has shape {}, but the output is {}", shape_text(dump.shape), shape_text(output.shape));
    Tensor typed = widened ? narrowed_dump(dump, output.dtype) : dump;
    typed.shape = output.shape;
    return typed;
}

Tensor read_dump(const TensorUse& output, const std::filesystem::path& name) {
    const TensorFile file = read_tensor_file(name, output.dtype);
    if (file.kind == TensorFile::Kind::raw) return interpret_raw(name, file.tensor, output.dtype, {output.shape});
    if (file.kind == TensorFile::Kind::blocked)
        throw InputError("{}: it is in NZ order, but the output is ND: convert the dump", name.string());
    return naming_the_file(name, [&] { return as_dump_of(output, file.tensor); });
}

}  // namespace cubesim
