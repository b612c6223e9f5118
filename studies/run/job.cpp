#include "studies/run/job.hpp"

#include "base/numbers/float_environment.hpp"
#include "kernels/quant_matmul/choose_tiling.hpp"
#include "kernels/quant_matmul/retile.hpp"
#include "model/check/hazard_check.hpp"
#include "model/isa/listing.hpp"
#include "sim/simulator.hpp"

namespace cubesim {

Platform platform_of(const Request& request) { return platform_of(request, soc_of(request)); }

Platform platform_of(const Request& request, const Soc& soc) {
    Platform platform{soc, {}, request.allow_cann9, !request.no_k_stagger};
    for (const std::filesystem::path& file : request.banks) platform.bank.add_file(file);
    platform.bank.add_installed(soc);
    return platform;
}

Job make_job(const Platform& platform, const MatmulCall& call, std::string_view tile) {
    const DefaultFloatEnvironment environment;
    auto [problem, warnings, mistakes] = validate(call, platform.soc, platform.allow_cann9);
    Job job{platform.soc, std::move(problem), {}, platform.k_stagger, std::move(warnings), std::move(mistakes)};
    job.choice = choose_tiling(job.launched(), platform.bank);
    const Tiling wanted = retile(job.launched(), job.choice.tiling, tile);
    if (wanted != job.choice.tiling)
        job.choice = {wanted, job.choice.path, "your changes to the vendor's tiling, which was " + job.choice.reason,
                      false};
    return job;
}

Job make_job(const Request& request) {
    return make_job(platform_of(request), call_for(problem_of(request)), request.tile);
}

void compute_values(const Job& job, const TensorBytes& tensors, const ValueOptions& options) {
    execute_program(job.soc, job.program(),
                    {tensors.x1, tensors.x2, tensors.x2_scale, tensors.x1_scale, tensors.bias, tensors.out}, options);
}

Timing simulate_timing(const Job& job, const TimingOptions& options) {
    return simulate_program(job.soc, job.program(), options);
}

void check_hazards(const Job& job) { check_program(job.soc, job.program()); }

void list_instructions(const Job& job, Count core, const std::function<void(std::string_view)>& print) {
    const Program program = job.program();
    const Launch& launch = program.launches[program.main_launch];
    if (core < 0 || core >= launch.groups)
        throw InputError("this tiling uses cores 0 to {}, not core {}", launch.groups - 1, core);
    for (std::size_t member = 0; member < launch.members.size(); ++member) {
        print(launch.core_name(core, member) + ":");
        list_stream(launch.stream(core, member), program.regions, print);
    }
}

}  // namespace cubesim
