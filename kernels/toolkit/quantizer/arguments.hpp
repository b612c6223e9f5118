// The tensors and fields that the quantizers of activations have, and the rules and conversions that they share.
#pragma once

#include "kernels/operator.hpp"

namespace cubesim::quantizer {

inline constexpr TensorSlot x{"x", "x", "the activations to quantize"};
inline constexpr TensorSlot out{"out", "y", "write the output", TensorSlot::Kind::output};
inline constexpr TensorSlot out_scale{"out_scale", "scale", "write the float32 scale of each row",
                                      TensorSlot::Kind::output};

inline constexpr TypedField<Elements> m{"m", "M", "rows of x"};
inline constexpr TypedField<Elements> k{"k", "K", "columns of x"};
inline constexpr TypedField<Shape> batch{"batch", "B[,B...]", "x's dimensions before its last two"};
inline constexpr TypedField<DType> x_dtype{"x_dtype", "TYPE", "the type of a quantizer's x; bfloat16 by default"};
inline constexpr TypedField<DType> out_dtype{"out_dtype", "TYPE", "int8 (the default) or int4"};
inline constexpr TypedField<bool> smoothed{"smoothed", "", "there are smooth scales"};

inline constexpr AccuracyClass accuracy{"quantizers", 20, 20};

constexpr std::size_t max_dimensions = 8;

/// The input of a quantizer. All dimensions but the last count as rows.
struct Activations {
    Shape shape;
    DType dtype = DType::bfloat16;

    Elements columns() const { return shape.empty() ? 1 : shape.back(); }
    Shape leading() const { return {shape.begin(), shape.end() - (shape.empty() ? 0 : 1)}; }
    Elements rows() const { return element_count(leading()); }

    Values fields() const;
    /// "m 16, k 4096, bfloat16"
    std::string text() const;
};

/// Throws InputError if a size is missing or 0.
Activations activations_of(const Values& values);

/// Throws InputError if there is no x.
Activations activations_of(const Tensors& inputs);

/// For Operator::is_equivalent(): m and the batch may divide x's rows in any way.
bool counts_same_rows(std::string_view field, const Values& stated, const Values& found);

/// The first input of a profiled launch. Throws InputError.
Activations activations_of(const LaunchDescription& launch);

/// int8 or int4, for a profiled launch's first output. Throws NotModelled.
DType quantized_dtype_of(const LaunchDescription& launch);

/// The y of a call with this `out_dtype`.
TensorDescription quantized(const Activations& input, const Values& values);

/// A y that holds int4 as just that. Refuses it on a chip without int4, and if its rows are not whole bytes.
TensorDescription checked_int4(const TensorDescription& y, const Soc& soc, std::string_view rule);

/// For raw files: the options, completed by x if that has a shape of its own.
Values with_sizes_of_x(Values values, const Tensors& inputs);

/// Unlike description_of(), this keeps a tensor that is empty.
std::optional<TensorDescription> given_description(const Tensors& inputs, const TensorSlot& slot);

/// Refuses a tensor of another type than these. bfloat16 counts only on a chip that has it.
void require_dtype(const TensorDescription& tensor, std::string_view name, std::vector<DType> dtypes, const Soc& soc,
                   std::string_view rule);

/// Refuses a tensor of another shape than the one that x needs.
void require_shape(const TensorDescription& tensor, std::string_view name, const Shape& shape, const Shape& of_x,
                   std::string_view rule, Status status = Status::invalid_parameter);

/// Refuses tensors that are too large to count. NZ ones are not modelled.
void require_plain_tensors(const Call& call, std::span<const TensorSlot> slots);

}  // namespace cubesim::quantizer
