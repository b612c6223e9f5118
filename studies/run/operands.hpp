// The matmul's tensors under the spellings that the studies used before there were operators.
#pragma once

#include "kernels/weight_layout/operators.hpp"
#include "studies/run/job.hpp"

namespace cubesim {

struct MatmulOperands {
    Tensor x1;
    Tensor x2;     ///< the plain matrix; only its shape if x2_nz is given
    Tensor x2_nz;  ///< the same in blocks
    Tensor x2_scale;
    Tensor x1_scale;
    Tensor x2_offset;
    Tensor bias;
    Tensor unpacked_scale;  ///< the float32 scale that x2_scale's words were made from, if they were made here
};

struct LoadedJob {
    Job job;
    MatmulOperands operands;

    const Tensor& stored_x2() const { return job.problem.x2_format == Format::nz ? operands.x2_nz : operands.x2; }
    LoadedPlan loaded() const {
        return {std::make_shared<Job>(job),
                {{"x1", operands.x1},
                 {"x2", stored_x2()},
                 {"x2_scale", operands.x2_scale},
                 {"x1_scale", operands.x1_scale},
                 {"bias", operands.bias}}};
    }
    Tensor compute(const ValueOptions& options) const { return loaded().compute(options)["out"]; }
};

inline LoadedJob as_loaded_job(const LoadedPlan& call) {
    const Tensors& in = call.inputs;
    LoadedJob old{
        dynamic_cast<const Job&>(*call.plan),
        {in["x1"], in["x2"], {}, in["x2_scale"], in["x1_scale"], in["x2_offset"], in["bias"], in["unpacked_scale"]}};
    old.job.mistakes.clear();
    old.job.warnings = call.warnings();
    if (in["x2"].format == Format::nz) {
        old.operands.x2_nz = {nz_storage_shape(in["x2"].shape), DType::int8, in["x2"].bytes, in["x2"].owner};
        old.operands.x2 = {in["x2"].shape};
    }
    return old;
}

}  // namespace cubesim
