#include "kernels/quant_matmul/tilers/vendor_tiling.hpp"

#include <fmt/core.h>

#include "kernels/quant_matmul/tilers/basic/basic.hpp"
#include "kernels/quant_matmul/tilers/plan.hpp"

namespace cubesim {
namespace {

bool is_pp_case(const TilerCase& problem) {
    return problem.family_known ? takes_pp_kernel(problem) : problem.per_token;
}

}  // namespace

bool consults_bank(const TilerCase& problem) {
    return problem.soc.is_310p() ? !is_pp_case(problem) : !basic_eligibility(problem).eligible;
}

Tiling tiling_from_bank(const TilerCase& problem, TilerPlan plan) {
    const CoreShare share = normalise(problem, plan);
    settle(problem, share, plan);
    return tiling_from_plan(problem, plan);
}

TilingChoice vendor_tiling(const TilerCase& problem, const Bank& bank) {
    std::string not_taken;
    if (problem.soc.is_310p()) {
        if (is_pp_case(problem)) {
            const char* because =
                problem.per_token ? "there is a per-token scale" : "m is at least 1024 and there is a bias";
            return {pp_tiling(problem), TilingPath::pp, fmt::format("pp, because {}", because)};
        }
        not_taken = "not pp, which needs a per-token scale, or a bias and m of at least 1024";
    } else {
        const auto [eligible, rule, because] = basic_eligibility(problem);
        const std::string reason = fmt::format("basic, because {} (rule {})", because, rule);
        if (eligible) return {basic_tiling(problem), TilingPath::basic, reason};
        not_taken = "not " + reason;
    }
    if (const std::optional<TilerPlan> plan = bank.find(problem)) {
        return {tiling_from_bank(problem, *plan), TilingPath::bank, not_taken + "; the knowledge bank has this case"};
    }
    const TilerPlan plan = problem.soc.is_310p() ? plan_for_310p(problem) : plan_for_a2(problem);
    return {tiling_from_plan(problem, plan), TilingPath::generic,
            not_taken + "; no bank entry, so the generic planner"};
}

}  // namespace cubesim
