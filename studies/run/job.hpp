// The matmul's plan under the spellings that the studies used before there were operators.
#pragma once

#include "kernels/quant_matmul/generate.hpp"
#include "kernels/quant_matmul/matmul_plan.hpp"
#include "kernels/quant_matmul/tilers/bank.hpp"
#include "studies/run/confidence.hpp"
#include "studies/run/run_document.hpp"

namespace cubesim {

using Job = MatmulPlan;

inline Problem problem_of(const Request& request) { return problem_of(request.call); }
inline Job make_job(const Platform& platform, const MatmulCall& call, const Overrides& tile = {}) {
    return plan_matmul(platform, call, tile);
}
inline Job make_job(const Request& request) {
    return make_job(platform_of(request), call_for(problem_of(request)), request.tile);
}

struct TensorBytes {
    std::byte* x1 = nullptr;
    std::byte* x2 = nullptr;
    std::byte* x2_scale = nullptr;
    std::byte* x1_scale = nullptr;
    std::byte* bias = nullptr;
    std::byte* out = nullptr;
};

inline void compute_values(const Job& job, const TensorBytes& tensors, const ValueOptions& options = {}) {
    execute_program(job.soc, job.program(),
                    {tensors.x1, tensors.x2, tensors.x2_scale, tensors.x1_scale, tensors.bias, tensors.out}, options);
}

inline const AccuracyClass& accuracy_class_of(const Problem& problem, const Soc& soc) {
    return accuracy_class_of(Job(soc, problem));
}
inline Json problem_json(const Problem& problem) { return values_json(fields_of(problem)); }
inline Json job_document(const char* command, const Job& job) {
    return plan_document(command, job, LoadedPlan{std::make_shared<Job>(job)}.warnings());
}
inline Json run_document(const Job& job, const TimingOptions& options, const Timing* timing) {
    return run_document({.plan = std::make_shared<Job>(job),
                         .timing = *timing,
                         .caveats = timing_caveats(job, options, timing->traffic)});
}

}  // namespace cubesim
