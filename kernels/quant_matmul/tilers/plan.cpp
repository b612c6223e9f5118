#include "kernels/quant_matmul/tilers/plan.hpp"

#include <algorithm>

namespace cubesim {
namespace {

Count share_out(Count total, Count& cores, Count granule) {
    const Count share = std::min(total, round_up(ceil_div(total, cores), granule));
    cores = ceil_div(total, share);
    return share;
}

}  // namespace

CoreShare normalise(const TilerCase& problem, TilerPlan& plan) {
    share_out(problem.k_fractals(), plan.k_dim, std::max(plan.k_al1, plan.k_bl1));
    return {share_out(problem.batches(), plan.batch_dim, 1),
            share_out(problem.m_fractals(), plan.m_dim, plan.m_l0 * plan.m_al1),
            share_out(problem.n_fractals(), plan.n_dim, plan.n_l0 * plan.n_bl1)};
}

void settle(const TilerCase& problem, const CoreShare& share, TilerPlan& plan) {
    const Fractals deeper = std::max(plan.k_al1, plan.k_bl1);
    const Fractals depth = round_up(ceil_div(problem.k_fractals(), plan.k_dim), deeper);
    const bool a_spans_k = depth / plan.k_al1 == 1;
    const bool b_spans_k = depth / plan.k_bl1 == 1;
    if (!a_spans_k) plan.m_al1 = 1;
    if (!b_spans_k) plan.n_bl1 = 1;
    const bool a_resident = a_spans_k && share.m / (plan.m_al1 * plan.m_l0) == 1;
    const bool b_resident = b_spans_k && share.n / (plan.n_bl1 * plan.n_l0) == 1;
    if (problem.soc.is_310p() && a_resident != b_resident && plan.m_al1 * plan.n_bl1 <= 2) plan.db_l0c = 1;
    if (a_resident && share.batches == 1) plan.db_al1 = 1;
    if (b_resident && (share.batches == 1 || !problem.x2_batched())) plan.db_bl1 = 1;
}

}  // namespace cubesim
