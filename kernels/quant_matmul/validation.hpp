// The API's checks on a call, with its status codes. Rules are numbered as in docs/validation.md.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "kernels/quant_matmul/problem.hpp"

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

struct TensorDescription {
    Shape shape;                 ///< of the view
    std::optional<DType> dtype;  ///< nothing for a type that this operator never takes
    Format format = Format::nd;  ///< of the storage
    Shape strides;               ///< in elements; empty if contiguous
    Shape storage_shape;
    std::string_view other_dtype;  ///< the name of such a type

    Elements elements() const { return element_count(shape); }
    std::string_view dtype_name() const { return dtype ? name_of(*dtype) : other_dtype; }
};

/// Batch dimensions, then (strips, fractals in a strip, 16, elements in a block).
Shape nz_storage_shape(const Shape& matrix, Bytes element_bytes = 1);

/// Its last two dimensions are those of a dense matrix, swapped. The API then flips the transpose flag instead of
/// copying.
bool is_transposed_view(const TensorDescription& tensor, bool check_batch_strides = true);

enum class Api : std::uint8_t { weight_nz, v3, v4, v5 };

struct MatmulCall {
    Api api = Api::weight_nz;
    std::optional<TensorDescription> x1;
    std::optional<TensorDescription> x2;
    std::optional<TensorDescription> x1_scale;
    std::optional<TensorDescription> x2_scale;
    std::optional<TensorDescription> y_scale;
    std::optional<TensorDescription> x1_offset;
    std::optional<TensorDescription> x2_offset;
    std::optional<TensorDescription> y_offset;
    std::optional<TensorDescription> bias;
    std::optional<TensorDescription> out;
    bool transpose_x1 = false;
    bool transpose_x2 = false;
    std::int64_t group_size = 0;
};

/// The call that a framework makes for this problem: WeightNz for an NZ weight, and otherwise V5.
MatmulCall call_for(const Problem& problem);

struct ValidCall {
    Problem problem;
    std::vector<std::string> warnings;  ///< about what the API accepts but the caller may not have meant
    std::vector<std::string> mistakes;  ///< about what it accepts and then gets wrong
};

/// `allow_cann9` admits what only CANN 9 does: a per-token scale on the 310P, and with one on A2/A3 a last dimension
/// over 65535. Throws Refusal, also for a problem past cubesim's own limits.
ValidCall validate(MatmulCall call, const Soc& soc, bool allow_cann9);

}  // namespace cubesim
