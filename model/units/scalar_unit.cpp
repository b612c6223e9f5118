// The scalar unit's loads, stores and arithmetic.
#include <bit>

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

void execute(const ScalarLoad& op, CoreState& core) {
    const std::byte* src = core.at(op.src);
    core.scalar(op.dst) = holds_scale_words(op.dtype) ? load<std::uint64_t>(src)
                                                      : std::bit_cast<std::uint32_t>(load_float(op.dtype, src));
}

void execute(const ScalarStore& op, CoreState& core) {
    store_bits(op.dtype, core.at(Space::ub, op.dst), 0,
               float_bits(op.dtype, core.value_of(op.src), core.cast_overflow()));
}

void execute(const ScalarOp& op, CoreState& core) {
    const float result = scalar_result(op.opcode, core.value_of(op.a), core.value_of(op.b));
    core.scalar(op.dst) = std::bit_cast<std::uint32_t>(with_device_nan(result));
}

}  // namespace cubesim
