#pragma once

#include "kernels/toolkit/api/ai_core.hpp"

namespace cubesim {

/// L0A with L0B in two halves, and the bias table. Unlike a Queue's, their flags have fixed ids, and start out set.
class L0Buffers {
public:
    static constexpr Count bias_table = 2;  ///< after the halves 0 and 1

    L0Buffers(AiCore& core, Bytes a_half, Bytes b_half, DType operands = DType::int8)
        : core_(core), a_half_(a_half), b_half_(b_half), operands_(operands) {}

    TensorView a(Count half, const Extent& extent) const {
        return TensorView::at({Space::l0a, half * a_half_}, {operands_, extent});
    }
    TensorView b(Count half, const Extent& extent) const {
        return TensorView::at({Space::l0b, half * b_half_}, {operands_, extent});
    }

    void begin() {
        for (Count buffer = 0; buffer < count_; ++buffer) free(buffer);
    }
    void alloc(Count buffer) { core_.emit(WaitFlag{free_flag(buffer)}); }
    void publish(Count buffer) {
        const Flag ready{Pipe::mte1, Pipe::cube, buffer, buffer == bias_table ? "bias table ready" : "L0 ready"};
        core_.emit(SetFlag{ready});
        core_.emit(WaitFlag{ready});
    }
    void free(Count buffer) { core_.emit(SetFlag{free_flag(buffer)}); }
    void drain() {
        for (Count buffer = 0; buffer < count_; ++buffer) alloc(buffer);
    }

private:
    static Flag free_flag(Count buffer) {
        return {Pipe::cube, Pipe::mte1, buffer, buffer == bias_table ? "bias table free" : "L0 free"};
    }

    AiCore& core_;
    Bytes a_half_;
    Bytes b_half_;
    DType operands_;
    Count count_ = core_.chip.has_bias_table ? 3 : 2;
};

}  // namespace cubesim
