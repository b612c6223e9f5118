// Which published device runs a matmul resembles, and where it departs from all of them.
#include <fmt/format.h>

#include <algorithm>

#include "kernels/quant_matmul/matmul_plan.hpp"
#include "kernels/quant_matmul/tiling_rules.hpp"
#include "kernels/toolkit/matmul/operand.hpp"

namespace cubesim {
namespace {

/// The kernels of the published runs that the figures were fitted to.
constexpr std::array measured_kernels{Kernel::cube_general,    Kernel::cube_basic,          Kernel::bf16_general,
                                      Kernel::bf16_basic,      Kernel::pertoken_general,    Kernel::pertoken_basic,
                                      Kernel::pertoken_opt,    Kernel::pertoken_basic_1to2, Kernel::v200_general,
                                      Kernel::v200_pp_pertoken};

bool straddles_lines(const MatmulPlan& plan) {
    const Tiling& tiling = plan.choice.tiling;
    const Bytes row =
        std::min(tiling.base_n, plan.problem.n) * (tiling.mixed() ? sum_bytes : size_of(plan.problem.out_dtype));
    return !plan.soc.is_310p() && row % plan.soc.l2_line_bytes != 0 && plan.soc.l2_line_bytes % row != 0;
}

}  // namespace

AccuracyClass MatmulPlan::accuracy_class() const {
    const Elements rows = problem.m * problem.batches();
    if (soc.is_310p()) return accuracy_on_310p;
    if (problem.is_int4()) return quant_matmul::a4w4_accuracy;
    if (problem.x2_format == Format::nd) return quant_matmul::nd_accuracy;
    if (rows <= 64) return quant_matmul::small_m_accuracy;
    return rows < 2048 ? quant_matmul::medium_m_accuracy : quant_matmul::large_m_accuracy;
}

std::vector<std::string> MatmulPlan::unmeasured(Bytes read_from_dram) const {
    const Tiling& tiling = choice.tiling;
    std::vector<std::string> phrases;
    const auto note_if = [&](bool applies, std::string_view what) {
        if (applies) phrases.emplace_back(what);
    };
    const Bytes inputs = problem.x1_shape().bytes(problem.x1_format) + problem.x2_shape().bytes(problem.x2_format);
    const bool fetches_twice =
        read_from_dram > 2 * inputs + problem.x2_scale_bytes() + problem.bias_bytes() + problem.x1_scale_bytes();
    note_if(problem.is_int4(), "A4W4: no device time is published for it");
    note_if(std::ranges::count(measured_kernels, tiling.kernel) == 0,
            fmt::format("the {} kernel", name_of(tiling.kernel)));
    note_if(problem.transpose_x1 || (problem.transpose_x2 && problem.x2_format == Format::nd),
            "a transposed x1 or a transposed ND weight");
    note_if(!choice.vendors && fetches_twice, "a tiling that overflows L2, as this one does");
    note_if(!choice.vendors && tiling.walks(Walk::regions) && accumulators_in_use(soc, tiling) == 2,
            "two L0C buffers in a basic kernel");
    note_if(straddles_lines(*this) && tiling.base_n != measured_straddling_width && problem.m > 64,
            fmt::format("the fixpipe's cost for blocks {} wide, whose rows straddle lines of L2",
                        std::min(tiling.base_n, problem.n)));
    const bool reorders_block_by_block =
        soc.is_310p() && std::min(problem.k, tiling.step_ka * tiling.base_k) >= longest_strided_row;
    note_if(reorders_block_by_block && problem.m > fractal_rows,
            "the 310P's slow way of reordering x1 in rows of 1024 bytes or more, for this many rows");
    return phrases;
}

}  // namespace cubesim
