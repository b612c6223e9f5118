// What every core of the matmul launch knows: the problem, its tiling and where the tensors are.
#pragma once

#include "kernels/quant_matmul/problem.hpp"
#include "kernels/quant_matmul/schedule/scalar_work.hpp"
#include "kernels/quant_matmul/tiling.hpp"
#include "kernels/toolkit/span.hpp"
#include "model/isa/instruction.hpp"

namespace cubesim {

struct KernelSetup {
    Soc soc;
    Problem problem;  ///< as launched
    Tiling tiling;
    bool k_stagger = true;
    Address x1;
    Address x2;
    Address x2_scale;
    Address x1_scale;
    Address bias;
    Address out;
    Address workspace;

    Address scale_of(Elements column) const { return x2_scale + column * size_of(problem.x2_scale_dtype); }
    Address token_scale_of(Elements row) const { return x1_scale + row * size_of(DType::float32); }
    Address bias_of(Count batch, Elements column) const {
        return bias + ((problem.batched_bias ? batch * problem.n : 0) + column) * size_of(*problem.bias_dtype);
    }
    Bytes out_pitch() const { return problem.n * size_of(problem.out_dtype); }
    Address out_of(Count batch, Elements row, Elements column) const {
        return out + ((batch * problem.m + row) * out_pitch() + column * size_of(problem.out_dtype));
    }

    /// How sums that go straight to the output leave L0C.
    Conversion conversion() const {
        return {problem.out_dtype, problem.per_channel && problem.out_dtype != DType::int32};
    }
    ScalarWork start_up() const { return library_start_up(tiling.kernel, soc); }
    LibraryWork work() const { return library_work_of(tiling.kernel); }
    ScalarLoad per_tensor_scale() const { return {Register::scale, x2_scale, problem.x2_scale_dtype}; }
};

}  // namespace cubesim
