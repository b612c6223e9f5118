#pragma once

#include "kernels/toolkit/assembler.hpp"
#include "model/isa/program.hpp"

namespace cubesim {

/// What a kernel is made from on each core.
template <class Setup>
struct KernelCore {
    Assembler& code;
    const Setup& setup;
    Count core;
    Count member;  ///< 0 on the cube core, and from 1 on its vector cores
};

/// One core's stream. The kernel's begin() writes what comes first and returns the pieces of work, run() writes one of
/// those, and finish() awaits the flags that are left. Each piece becomes a block of code. `setup` must outlive it.
template <class Kernel, class Setup>
Stream kernel_stream(Family family, ScalarWork start_up, const Setup& setup, Count core, Count member) {
    Assembler code(family);
    code.emit(start_up);
    Kernel kernel{KernelCore<Setup>{code, setup, core, member}};
    for (const auto& piece : kernel.begin()) {
        kernel.run(piece);
        co_yield code.batch();
    }
    kernel.finish();
    code.emit(Barrier{});
    co_yield code.batch();
}

}  // namespace cubesim
