// A call's input tensors as a user has them, and the steps that a framework takes before it calls the API.
#pragma once

#include "base/tensor.hpp"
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

/// A job with its tensors as the device holds them.
struct LoadedJob {
    Job job;
    MatmulOperands operands;

    const Tensor& stored_x2() const { return job.problem.x2_format == Format::nz ? operands.x2_nz : operands.x2; }
    Tensor compute(const ValueOptions& options) const;
};

/// Packs a float32 scale where the API wants words, validates the call, and blocks the weight if it is to be NZ. Sizes
/// and types in the request must agree with the tensors. Throws Refusal or InputError.
LoadedJob load_job(const Request& request, MatmulOperands operands);

/// Made-up tensors whose outputs spread over the output type's range and seldom leave it.
MatmulOperands random_operands(const Problem& problem, std::uint64_t seed);

/// The dump with the shape and type of the problem's output. Throws InputError if it cannot be that.
Tensor as_output_of(const Problem& problem, const Tensor& dump);

}  // namespace cubesim
