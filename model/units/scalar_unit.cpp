// The scalar unit's loads, stores and arithmetic.
#include "base/numbers/elements.hpp"
#include "model/units/units.hpp"

namespace cubesim {
namespace {

float scalar_result(ScalarOpcode opcode, float a, float b) {
    switch (opcode) {
        case ScalarOpcode::add: return a + b;
        case ScalarOpcode::sub: return a - b;
        case ScalarOpcode::mul: return a * b;
        case ScalarOpcode::div: return a / b;
        default: return a > b ? a : b;
    }
}

}  // namespace

std::uint64_t element_bits(DType dtype, const Scalar& operand, const CoreState& core) {
    const ScalarValue value = core.value_of(operand);
    if (is_float(dtype)) return float_bits(dtype, value.as_float(), core.cast_overflow());
    return value.is_integer ? value.bits : nearest_integer(dtype, value.as_float());
}

void execute(const ScalarLoad& op, CoreState& core) {
    const std::byte* src = core.at(op.src);
    const Scalar value = is_float(op.dtype) ? Scalar(load_float(op.dtype, src))
                                            : Scalar::of_bits(integer_of(op.dtype, load_bits(op.dtype, src, 0)));
    core.set(op.dst, value.constant());
}

void execute(const ScalarStore& op, CoreState& core) {
    store_bits(op.dtype, core.at(op.dst), 0, element_bits(op.dtype, op.src, core));
}

void execute(const ScalarOp& op, CoreState& core) {
    const ScalarValue a = core.value_of(op.a);
    const float result = with_device_nan(scalar_result(op.opcode, a.as_float(), core.value_of(op.b).as_float()));
    core.set(op.dst, op.opcode == ScalarOpcode::move ? a : Scalar(result).constant());
}

}  // namespace cubesim
