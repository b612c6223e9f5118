// The entry point that every front end and study shares: values and time of one tiled problem.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/problem.hpp"
#include "kernels/tiling.hpp"
#include "model/numbers/floats.hpp"
#include "sim/options.hpp"
#include "traces/timing.hpp"

namespace cubesim {

/// A validated problem, and a legal tiling of as_launched(problem, soc).
struct Job {
    Soc soc;
    Problem problem;
    TilingChoice choice;
    bool k_stagger = true;  ///< cores start at different depths of k, as they do from CANN 9 on
};

/// Dense bytes in the layouts that the Problem names, at any alignment. An absent tensor is empty.
struct TensorBytes {
    std::span<const std::byte> x1;
    std::span<const std::byte> x2;
    std::span<const std::byte> x2_scale;
    std::span<const std::byte> x1_scale;
    std::span<const std::byte> bias;
    std::span<std::byte> out;
};

struct ValueOptions {
    int threads = 0;  ///< 0 uses every core of the host
    OverflowMode overflow = OverflowMode::inf_nan;
};

/// Runs the job's instructions through the modelled chip and fills tensors.out.
void compute_values(const Job& job, const TensorBytes& tensors, const ValueOptions& options = {});

/// Times the same instructions. Safe to call from several threads, which take turns.
Timing simulate_timing(const Job& job, const TimingOptions& options = {});

/// Proves that they have no race and that no unwritten byte reaches the output. Throws ProgramError if they do.
void check_hazards(const Job& job);

/// Calls `print` with each line of the listing of cube core `core` and of its vector cores.
void list_instructions(const Job& job, Count core, const std::function<void(std::string_view)>& print);

struct BufferUse {
    std::string_view name;  ///< "L1", "L0A", ...
    Bytes used = 0;
    Bytes capacity = 0;
};

std::vector<BufferUse> buffer_use(const Job& job);

/// What no device measurement supports in this job's simulated time, a sentence each; empty if all of it is covered.
std::vector<std::string> timing_caveats(const Job& job, const TimingOptions& options = {});

}  // namespace cubesim
