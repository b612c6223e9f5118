// What one core of a quantizer issues. These kernels use only the vector unit, and order it with a barrier after
// nearly every instruction.
#pragma once

#include <memory>
#include <ranges>

#include "kernels/toolkit/api/queue.hpp"
#include "kernels/toolkit/kernel_stream.hpp"

namespace cubesim::quantizer {

inline constexpr FlagNames x_flags{"x ready", "x free"};
inline constexpr FlagNames y_flags{"y ready", "y free"};

/// A subclass lays out UB as it is constructed, and then writes its instructions one pass at a time.
class CoreKernel : public AiCore {
public:
    virtual ~CoreKernel() = default;

    // What kernel_stream() asks for. The pieces of work are the passes.
    AiCore& core = *this;
    auto begin() {
        if (passes() > 0) prepare();
        return std::views::iota(Count{0}, passes());
    }
    virtual Pattern pattern(Count /*pass*/) const { return {}; }
    virtual void run(Count pass) = 0;
    virtual void finish() {}

protected:
    explicit CoreKernel(Family family) : AiCore(family) { orders_vector_ops = true; }

    virtual Count passes() const = 0;
    virtual void prepare() {}

    /// For instructions that the next one does not depend on, and that have no barrier after them.
    void unordered(auto write) {
        orders_vector_ops = false;
        write();
        orders_vector_ops = true;
    }

    /// No cast leads from float32 to int8. This leads dense rows, in place, through an integer type to float16.
    TensorView round_to_float16(View values, DType integer, Rounding rounding = Rounding::even) {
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

    /// The input of a pass, from a queue of two. fill(pass) allocates and loads one, and is called a pass ahead.
    TensorView read_ahead(Queue& inputs, Count pass, auto fill) {
        for (Count next = pass == 0 ? 0 : pass + 1; next <= pass + 1 && next < passes(); ++next) {
            fill(next);
            inputs.enque();
        }
        return inputs.deque();
    }
};

}  // namespace cubesim::quantizer
