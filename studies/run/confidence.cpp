#include "studies/run/confidence.hpp"

#include <algorithm>

#include "kernels/quant_matmul/tiling_rules.hpp"

namespace cubesim {
namespace {

constexpr std::array accuracy_class_table{
    AccuracyClass{"NZ, m <= 64", 6},   AccuracyClass{"NZ, 64 < m < 2048", 10},
    AccuracyClass{"NZ, m >= 2048", 2}, AccuracyClass{"ND weights", 12},
    AccuracyClass{"310P", 15},
};

/// The kernels of the published runs that the figures were fitted to.
constexpr std::array measured_kernels{Kernel::cube_general, Kernel::cube_basic,       Kernel::bf16_general,
                                      Kernel::bf16_basic,   Kernel::pertoken_general, Kernel::pertoken_basic,
                                      Kernel::pertoken_opt, Kernel::v200_general};

bool straddles_lines(const Job& job) {
    const Tiling& tiling = job.choice.tiling;
    const Bytes row =
        std::min(tiling.base_n, job.problem.n) * (is_mixed(tiling.kernel) ? sum_bytes : size_of(job.problem.out_dtype));
    return !job.soc.is_310p() && row % job.soc.l2_line_bytes != 0 && job.soc.l2_line_bytes % row != 0;
}

}  // namespace

std::span<const AccuracyClass> accuracy_classes() { return accuracy_class_table; }

const AccuracyClass& accuracy_class_of(const Problem& problem, const Soc& soc) {
    const Elements rows = problem.m * problem.batches();
    return accuracy_class_table[soc.is_310p()                     ? 4
                                : problem.x2_format == Format::nd ? 3
                                : rows <= 64                      ? 0
                                : rows < 2048                     ? 1
                                                                  : 2];
}

std::vector<std::string> timing_caveats(const Job& job, const TimingOptions& options, const Traffic& traffic) {
    const Problem& problem = job.problem;
    const Tiling& tiling = job.choice.tiling;
    std::vector<std::string> caveats;
    const auto note_if = [&](bool applies, std::string_view what) {
        if (applies) caveats.push_back(fmt::format("no device measurement covers {}", what));
    };
    const Bytes inputs = problem.x1_shape().bytes(problem.x1_format) + problem.x2_shape().bytes(problem.x2_format);
    const bool fetches_twice =
        traffic.dram_read > 2 * inputs + problem.x2_scale_bytes() + problem.bias_bytes() + problem.x1_scale_bytes();
    note_if(job.soc.device_runs == 0, fmt::format("{}: its figures are those of its family", job.soc.name));
    note_if(std::ranges::count(measured_kernels, tiling.kernel) == 0,
            fmt::format("the {} kernel", name_of(tiling.kernel)));
    note_if(problem.transpose_x1 || (problem.transpose_x2 && !job.soc.is_310p()), "transposed operands on this chip");
    note_if(options.warm_weights, "weights that start in L2");
    note_if(!job.choice.vendors && fetches_twice, "a tiling that overflows L2, as this one does");
    note_if(!job.choice.vendors && is_basic(tiling.kernel) && accumulators_in_use(job.soc, tiling) == 2,
            "two L0C buffers in a basic kernel");
    note_if(straddles_lines(job) && tiling.base_n != measured_straddling_width && problem.m > 64,
            fmt::format("the fixpipe's cost for blocks {} wide, whose rows straddle lines of L2",
                        std::min(tiling.base_n, problem.n)));
    const bool reorders_block_by_block =
        job.soc.is_310p() && std::min(problem.k, tiling.step_ka * tiling.base_k) >= longest_strided_row;
    note_if(reorders_block_by_block && problem.m > fractal_rows,
            "the 310P's slow way of reordering x1 in rows of 1024 bytes or more, for this many rows");
    return caveats;
}

}  // namespace cubesim
