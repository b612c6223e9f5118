// One quantized matmul, reduced to what tiling and scheduling depend on.
#pragma once

#include <optional>
#include <vector>

#include "base/numbers/dtype.hpp"
#include "base/shape.hpp"
#include "model/chip/soc.hpp"
#include "model/numbers/nz_layout.hpp"

namespace cubesim {

/// The two shapes broadcast together, aligned from the right.
Shape broadcast_batches(const Shape& x1_batch, const Shape& x2_batch);

struct Problem {
    Elements m = 0;
    Elements k = 0;
    Elements n = 0;
    Shape x1_batch;  ///< the dimensions before the matrix; empty for a 2-D tensor
    Shape x2_batch;
    bool transpose_x1 = false;  ///< x1 is stored as (k, m)
    bool transpose_x2 = false;  ///< x2 is stored as (n, k)
    Format x1_format = Format::nd;
    Format x2_format = Format::nz;
    DType x2_scale_dtype = DType::uint64;
    bool per_channel = true;  ///< x2Scale has n elements, not one
    bool per_token = false;   ///< there is an x1Scale: m float32 values, shared by all batches
    std::optional<DType> bias_dtype;
    bool batched_bias = false;  ///< the bias is (batch, 1, n)
    DType out_dtype = DType::float16;
    Count folded_batches = 1;      ///< in a launched problem, how many of x1's batches m stands for
    DType operands = DType::int8;  ///< of both; with int4 all sizes still count values

    Shape out_batch() const { return broadcast_batches(x1_batch, x2_batch); }
    Shape out_dimensions() const { return matrix_shape(out_batch(), m, n); }
    Count batches() const { return element_count(out_batch()); }
    double macs() const { return static_cast<double>(batches()) * m * k * n; }

    bool is_int4() const { return operands == DType::int4; }
    Count values_per_byte() const { return elements_in(1, operands); }
    bool int32_bias() const { return bias_dtype == DType::int32; }
    bool float_bias() const { return bias_dtype && is_float(*bias_dtype); }
    /// On A2/A3 the fixpipe can neither make bfloat16 nor scale by row, so vector cores dequantise.
    bool needs_vector_epilogue() const { return out_dtype == DType::bfloat16 || per_token; }

    /// The tensors as they are stored.
    MatrixShape x1_shape() const;
    MatrixShape x2_shape() const;
    MatrixShape out_shape() const { return {batches(), m, n * size_of(out_dtype)}; }
    Bytes x2_scale_bytes() const { return (per_channel ? n : 1) * size_of(x2_scale_dtype); }
    Bytes x1_scale_bytes() const { return per_token ? m * size_of(DType::float32) : 0; }
    Bytes bias_bytes() const { return bias_dtype ? (batched_bias ? batches() : 1) * n * size_of(*bias_dtype) : 0; }

    auto operator<=>(const Problem&) const = default;
};

/// Which matrix of an operand with batch shape `operand` feeds output matrix `index`.
Count broadcast_index(const Shape& operand, const Shape& out, Count index);

/// Whether a 310P runs one of its ping-pong kernels, which read x1 and write the output in NZ.
bool takes_pp_kernel(const Problem& problem);

/// The problem as the tilers and the kernel see it: after the API has folded x1's batch into m where it can, and
/// converted the layouts that this chip's kernels cannot read.
Problem as_launched(const Problem& problem, const Soc& soc);

}  // namespace cubesim
