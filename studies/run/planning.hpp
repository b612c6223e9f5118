// From a request to a plan, with or without tensors, and the three readers of a plan's program.
#pragma once

#include <functional>

#include "device/timing.hpp"
#include "studies/run/request.hpp"

namespace cubesim {

/// Throws InputError if the request states a field or a tiling that its operator does not have.
void require_own_fields(const Request& request);

/// From sizes and types alone. Throws Refusal or InputError.
SharedPlan make_plan(const Request& request);
SharedPlan make_plan(const Request& request, const Platform& platform);

/// A plan with its inputs, where an NZ weight may still be plain rows. There are none if only its time is wanted.
struct LoadedPlan {
    SharedPlan plan;
    Tensors inputs;

    /// The outputs, from the plan's instructions run through the modelled chip.
    Tensors compute(const ValueOptions& options) const;

    /// The plan's mistakes and warnings, and those about its inputs.
    std::vector<std::string> warnings() const;
};

/// Does to the inputs what a framework would, and validates the call. Sizes and types in the request must agree with
/// the tensors. Throws Refusal or InputError.
LoadedPlan load_plan(const Request& request, Tensors inputs);

/// The tensors in files, by the slots of the request's operator. Throws InputError.
Tensors read_inputs(const ByName<std::filesystem::path>& files, const Request& request);

/// The plan with made-up inputs.
LoadedPlan with_random_inputs(SharedPlan plan, std::uint64_t seed);

/// Proves that the plan's instructions have no race and that no unwritten byte reaches the output. Throws ProgramError
/// if not. Returns what it had to assume.
std::vector<std::string> check_hazards(const Plan& plan);

/// Calls `print` with each line of the listing of core `core` and of the vector cores in its group.
void list_instructions(const Plan& plan, Count core, const std::function<void(std::string_view)>& print);

}  // namespace cubesim
