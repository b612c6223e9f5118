#pragma once

#include "kernels/toolkit/assembler.hpp"

namespace cubesim {

/// L0A with L0B in two halves, and the bias table. Their flags have fixed ids, and start out set.
class L0Buffers {
public:
    static constexpr Count bias_table = 2;  ///< after the halves 0 and 1

    L0Buffers(Assembler& code, Count count) : code_(code), count_(count) {
        for (Count buffer = 0; buffer < count_; ++buffer) release(buffer);
    }

    void acquire(Count buffer) { code_.emit(WaitFlag{free_flag(buffer)}); }
    void publish(Count buffer) {
        const Flag ready{Pipe::mte1, Pipe::cube, buffer, buffer == bias_table ? "bias table ready" : "L0 ready"};
        code_.emit(SetFlag{ready});
        code_.emit(WaitFlag{ready});
    }
    void release(Count buffer) { code_.emit(SetFlag{free_flag(buffer)}); }
    void drain() {
        for (Count buffer = 0; buffer < count_; ++buffer) acquire(buffer);
    }

private:
    static Flag free_flag(Count buffer) {
        return {Pipe::cube, Pipe::mte1, buffer, buffer == bias_table ? "bias table free" : "L0 free"};
    }

    Assembler& code_;
    Count count_;
};

}  // namespace cubesim
