#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "kernels/toolkit/api/ai_core.hpp"
#include "model/isa/program.hpp"

namespace cubesim {

/// What a piece's instructions depend on, beside the state of the core's queues. Pieces that agree in both must give
/// the same instructions, on every core, at the same distances from their origins.
struct Pattern {
    std::vector<Count> key;  ///< empty if the piece has to be written out
    std::vector<Address> origins;
};

/// Has a kernel write only the blocks that the stream's reader does not know. The kernel falls behind meanwhile, and
/// catches up before it next writes. It leaves out any round of pieces that ends in the state in which it began.
class BlockWriter {
public:
    explicit BlockWriter(AiCore& core) : core_(core) {}

    /// What the core has been given so far.
    Batch& flush();
    Batch& write(const Pattern& pattern, std::function<void()> run);

private:
    struct Skipped {
        std::vector<Count> state_before;
        std::function<void()> run;
    };

    AiCore& core_;
    Batch batch_;
    std::vector<Skipped> skipped_;
    std::size_t last_size_ = 0;
};

/// One core's stream. A kernel takes its buffers as it is constructed. Then its begin() writes what comes first and
/// returns the pieces of work, run() writes one of those, and finish() awaits the flags that are left. Each piece
/// becomes a block of code. A kernel that has a pattern() for each piece runs only for those that are new, and its
/// finish() may depend only on the pattern of the last.
template <class Kernel>
Stream kernel_stream(std::unique_ptr<Kernel> kernel, ScalarWork start_up) {
    AiCore& core = kernel->core;
    BlockWriter writer(core);
    Pattern pattern;
    core.emit(start_up);
    for (const auto& piece : kernel->begin()) {
        if constexpr (requires { kernel->pattern(piece); }) pattern = kernel->pattern(piece);
        if (!pattern.key.empty() && !core.batch().empty()) co_yield writer.flush();
        Batch& batch = writer.write(pattern, [&kernel, piece] { kernel->run(piece); });
        co_yield batch;
    }
    if (!pattern.key.empty() && !core.batch().empty()) co_yield writer.flush();
    if (!pattern.key.empty()) pattern.key.insert(pattern.key.begin(), -1);  // the end, after this piece
    Batch& last = writer.write(pattern, [&] {
        kernel->finish();
        core.emit(Barrier{});
    });
    co_yield last;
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
