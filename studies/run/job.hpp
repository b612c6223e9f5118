// The entry point that every front end and study shares: a validated, tiled call, and its values and time.
#pragma once

#include <functional>

#include "kernels/quant_matmul/generate.hpp"
#include "kernels/quant_matmul/tilers/bank.hpp"
#include "kernels/quant_matmul/validation.hpp"
#include "studies/run/request.hpp"
#include "traces/timing.hpp"

namespace cubesim {

/// A chip with the software that drives it.
struct Platform {
    Soc soc;
    Bank bank;
    bool allow_cann9 = false;
    bool k_stagger = true;
};

/// The request's banks come before those of an installed CANN.
Platform platform_of(const Request& request);
Platform platform_of(const Request& request, const Soc& soc);

struct Job {
    Soc soc;
    Problem problem;
    TilingChoice choice;
    bool k_stagger = true;
    std::vector<std::string> warnings;  ///< as in ValidCall
    std::vector<std::string> mistakes;

    TilerCase launched() const { return {as_launched(problem, soc), soc}; }
    Program program() const { return generate_program(soc, problem, choice.tiling, k_stagger); }
};

/// `tile` changes the vendor's tiling. Throws Refusal or InputError.
Job make_job(const Platform& platform, const MatmulCall& call, std::string_view tile = "");

/// From sizes and types alone.
Job make_job(const Request& request);

/// Dense bytes, at any alignment, in the layouts that the job's problem names. An absent tensor is null.
struct TensorBytes {
    std::byte* x1 = nullptr;
    std::byte* x2 = nullptr;
    std::byte* x2_scale = nullptr;
    std::byte* x1_scale = nullptr;
    std::byte* bias = nullptr;
    std::byte* out = nullptr;
};

/// Runs the job's instructions through the modelled chip, and writes only to tensors.out.
void compute_values(const Job& job, const TensorBytes& tensors, const ValueOptions& options = {});

/// Times the same instructions.
Timing simulate_timing(const Job& job, const TimingOptions& options = {});

/// Proves that they have no race and that no unwritten byte reaches the output. Throws ProgramError if not.
void check_hazards(const Job& job);

/// Calls `print` with each line of the listing of cube core `core` and of its vector cores.
void list_instructions(const Job& job, Count core, const std::function<void(std::string_view)>& print);

}  // namespace cubesim
