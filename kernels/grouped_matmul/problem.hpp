#pragma once

#include "base/numbers/dtype.hpp"
#include "base/shape.hpp"
#include "kernels/call.hpp"
#include "model/chip/soc.hpp"
#include "model/numbers/nz_layout.hpp"

namespace cubesim {

/// What an entry of the group list is. The numbers are the API's groupListType.
enum class ListType : std::uint8_t { totals = 0, sizes = 1, pairs = 2 };

constexpr Count max_list_entries = 1024;
constexpr Count max_listed_tensors = 128;

/// All that the host knows of a grouped matmul. The rows of each expert are in device memory, so they are not here.
struct GroupedProblem {
    Elements m = 0;  ///< a capacity: the groups may have fewer rows
    Elements k = 0;
    Elements n = 0;
    Count experts = 0;
    bool transpose_x2 = false;
    Format x2_format = Format::nz;
    DType out_dtype = DType::float16;
    bool per_token = false;
    bool has_bias = false;
    ListType list_type = ListType::sizes;
    bool takes_only_totals = false;  ///< its API has no groupListType
    Elements hint = 0;               ///< the rows that the caller expects of an expert, or 0
    bool has_tensor_lists = false;   ///< each expert's weight and scales are tensors of their own
    DType x2_dtype = DType::int8;

    bool has_int4_weight() const { return x2_dtype == DType::int4; }
    bool has_int32_bias() const { return has_bias && !has_int4_weight(); }
    bool is_empty() const { return m == 0 || n == 0; }
    bool dequantises() const { return out_dtype != DType::int32; }
    DType scale_dtype() const {
        if (has_int4_weight()) return DType::uint64;
        return out_dtype == DType::bfloat16 ? DType::bfloat16 : DType::float32;
    }
    Shape x2_dimensions() const { return matrix_shape({experts}, k, n, transpose_x2); }
    MatrixShape x2_shape() const { return {experts, transpose_x2 ? n : k, bytes_for(transpose_x2 ? k : n, x2_dtype)}; }
};

// The rules by which the API refuses a grouped matmul. docs/reference/grouped.md lists them under the same names.

/// Throws Refusal.
GroupedProblem validate_grouped(const Call& call, const Soc& soc);
ListType list_type_of(const Values& values);
void require_list_length(Count entries);

}  // namespace cubesim
