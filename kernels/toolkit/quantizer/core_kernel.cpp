#include "kernels/toolkit/quantizer/core_kernel.hpp"

namespace cubesim::quantizer {

TensorView CoreKernel::round_to_float16(View values, DType integer, Rounding rounding) {
    const TensorView flat = values.reshape(values.rows() * values.columns());
    cast(flat.as(integer), flat, rounding);
    if (integer == DType::int32) {
        // The cast from int32 multiplies by a register, which the kernel sets to 1.
        work(1);
        barrier(Pipe::vector);
    }
    cast(flat.as(DType::float16), flat.as(integer));
    return flat.as(DType::float16).reshape(values.extent());
}

}  // namespace cubesim::quantizer
