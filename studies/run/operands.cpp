#include "studies/run/operands.hpp"

namespace cubesim {

Tensor as_output_of(const Problem& problem, const Tensor& dump) {
    const Shape shape = problem.out_dimensions();
    if (dump.dtype != problem.out_dtype) {
        throw InputError(
            "it holds {}, but the output is {}: check --out-dtype, and save the dump in the type that the device wrote",
            name_of(dump.dtype), name_of(problem.out_dtype));
    }
    if (dump.size() != element_count(shape) || (dump.shape.size() > 1 && dump.shape.back() != problem.n)) {
        throw InputError("it has shape {}, but the output is {}", shape_text(dump.shape), shape_text(shape));
    }
    return {shape, problem.out_dtype, dump.bytes, dump.owner};
}

}  // namespace cubesim
