#pragma once

#include <memory>

#include "kernels/toolkit/api/ai_core.hpp"
#include "model/isa/program.hpp"

namespace cubesim {

/// One core's stream. A kernel takes its buffers as it is constructed. Then its begin() writes what comes first and
/// returns the pieces of work, run() writes one of those, and finish() awaits the flags that are left. Each piece
/// becomes a block of code.
template <class Kernel>
Stream kernel_stream(std::unique_ptr<Kernel> kernel, ScalarWork start_up) {
    AiCore& core = kernel->core;
    core.emit(start_up);
    for (const auto& piece : kernel->begin()) {
        kernel->run(piece);
        co_yield core.batch();
    }
    kernel->finish();
    core.emit(Barrier{});
    co_yield core.batch();
}

/// What a kernel is made from on each core.
template <class Setup>
struct KernelCore {
    AiCore core;
    const Setup& setup;
    Count group;
    Count member;  ///< 0 on the cube core, and from 1 on its vector cores
};

/// For a struct that derives from KernelCore. `setup` must outlive the stream.
template <class Kernel, class Setup>
Stream kernel_stream(Family family, ScalarWork start_up, const Setup& setup, Count group, Count member) {
    return kernel_stream(std::unique_ptr<Kernel>(new Kernel{{AiCore(family), setup, group, member}}), start_up);
}

}  // namespace cubesim
