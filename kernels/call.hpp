// A call of any operator as the API sees it: descriptions of tensors, attributes, and the statuses that refuse it.
#pragma once

#include <optional>
#include <string>

#include "base/error.hpp"
#include "base/fields.hpp"
#include "base/tensor.hpp"

namespace cubesim {

enum class Status : std::int32_t {
    null_pointer = 161001,
    invalid_parameter = 161002,
    runtime_error = 361001,
    /// What a device returns from the second phase when its tiler refuses a call. cubesim says so in the first.
    refused_late = 561103,
};

std::string_view name_of(Status status);

/// A call that the API refuses. The message has the status, the argument at fault and the cure.
class Refusal : public InputError {
public:
    Refusal(Status status, std::string_view rule, std::string_view reason)
        : InputError("aclnn status {} ({}), {}: {}", static_cast<int>(status), name_of(status), rule, reason),
          status_(status) {}

    Status status() const { return status_; }

private:
    Status status_;
};

/// Refuses the call as invalid, under the name of a rule in docs/reference/validation.md, unless the condition holds.
template <class... Args>
void require_valid(bool holds, std::string_view rule, fmt::format_string<Args...> format, Args&&... args) {
    if (!holds) throw Refusal(Status::invalid_parameter, rule, fmt::format(format, std::forward<Args>(args)...));
}

struct TensorDescription {
    Shape shape;                 ///< of the view
    std::optional<DType> dtype;  ///< nothing for a type that cubesim does not compute with
    Format format = Format::nd;  ///< of the storage
    Shape strides;               ///< in elements; empty if contiguous
    Shape storage_shape;
    std::string_view other_dtype;  ///< the name of such a type
    Bytes other_dtype_bytes = 0;   ///< and its size, or 0 if that is less than a byte

    Elements elements() const { return element_count(shape); }
    std::string_view dtype_name() const { return dtype ? name_of(*dtype) : other_dtype; }
    Bytes element_bytes() const { return dtype ? size_of(*dtype) : other_dtype_bytes; }
    bool is_int4() const { return dtype_name() == name_of(DType::int4); }
    /// An int32 stands for eight int4 values.
    bool holds_int4() const { return is_int4() || dtype == DType::int32; }
    bool is_contiguous() const;

    auto operator<=>(const TensorDescription&) const = default;
};

/// Nothing for an absent tensor. A scalar counts as a vector of one element.
std::optional<TensorDescription> description_of(const Tensor& tensor);

/// Batch dimensions, then (strips, fractals in a strip, 16, elements in a block).
Shape nz_storage_shape(const Shape& matrix, Bytes element_bytes = 1);
Shape nz_storage_shape(const Shape& matrix, DType dtype);

/// Its last two dimensions are those of a dense matrix, swapped. The API then flips the transpose flag instead of
/// copying.
bool is_transposed_view(const TensorDescription& tensor, bool check_batch_strides = true);

/// One of an operator's tensor arguments. It stands for its name wherever tensors are looked up.
struct TensorSlot {
    enum class Kind : std::uint8_t { input, output };

    std::string_view name;      ///< as an option and a Python keyword: "x2_scale"
    std::string_view api_name;  ///< in the C API's messages, and of its region in a program: "x2Scale"
    std::string_view help;      ///< empty if the command line does not offer it
    Kind kind = Kind::input;
    std::optional<DType> bits_of;  ///< unsigned integers in its file are bit patterns of this type

    bool is_output() const { return kind == Kind::output; }
    constexpr operator std::string_view() const { return name; }
};

/// By the names of their slots.
using Tensors = ByName<Tensor>;

struct Call {
    ByName<std::optional<TensorDescription>> tensors;
    Values attributes;

    /// Throws a Refusal if the tensor is null.
    const TensorDescription& required(const TensorSlot& slot, std::string_view rule) const;

    auto operator<=>(const Call&) const = default;
};

/// A call describes a list of tensors as their stack. Throws a Refusal unless they are alike.
TensorDescription stack_of(std::span<const TensorDescription> members, std::string_view name);

/// Refuses shapes whose sizes are negative, or so large that counting their bytes could overflow.
void require_countable(const TensorDescription& tensor);

}  // namespace cubesim
