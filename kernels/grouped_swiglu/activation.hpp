// The end of every fused kernel, on a vector core: SwiGLU of dequantized rows, and their quantization to int8.
#pragma once

#include "kernels/toolkit/api/ai_core.hpp"

namespace cubesim::grouped_swiglu {

/// The scalar unit reads it from global memory.
void apply_token_scale(AiCore& core, const TensorView& row, const TensorView& scale);

struct ActivationOptions {
    Elements n = 0;
    Elements rows_per_pass = 0;
    float limit = 0;
    bool stops_all_pipes = false;  ///< with BAR all between the steps of a pass, and not with flags
    bool stops_for_scale = false;  ///< also around the scalar unit's work on each row's scale
};

class Activation {
public:
    /// Takes its buffers from the core.
    Activation(AiCore& core, const ActivationOptions& options) : core_(core), options_(options) {}

    /// `row` has n floats, gates and then ups, and is overwritten. `index` is its place in the pass.
    void finish(const TensorView& row, Count index);
    /// The rows of a pass.
    void store(const TensorView& out, const TensorView& out_scale);

private:
    void activate(const TensorView& gate, const TensorView& up);
    /// Stores the row's scale, and leaves its reciprocal in a register.
    void derive_scale(Count index);
    void narrow(const TensorView& row, Count index);
    void stop_if(bool condition) {
        if (condition) core_.emit(Barrier{});
    }

    AiCore& core_;
    ActivationOptions options_;
    Elements width_ = options_.n / 2;
    TensorView values_ = core_.ub(DType::int8, {options_.rows_per_pass, width_});
    TensorView scales_ = core_.ub(DType::float32, options_.rows_per_pass);
    TensorView scratch_ = core_.ub(DType::float32, width_);
    TensorView peak_ = core_.ub(DType::float32, 1);
};

}  // namespace cubesim::grouped_swiglu
