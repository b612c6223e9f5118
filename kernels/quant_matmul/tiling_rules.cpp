#include "kernels/quant_matmul/tiling_rules.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "kernels/quant_matmul/tilers/derived_fields.hpp"
#include "kernels/toolkit/matmul/operand.hpp"
#include "kernels/toolkit/matmul/write_out.hpp"
#include "model/isa/instruction.hpp"

namespace cubesim {
namespace {

using Fault = std::optional<std::string>;

constexpr double max_mmads = 1 << 28;

Fault range_fault(std::string_view name, Count value, Count lowest, Count highest) {
    if (value >= lowest && value <= highest) return std::nullopt;
    return fmt::format("{} must be from {} to {}, not {}", name, lowest, highest, value);
}

Fault multiple_fault(std::string_view name, Count value, Count unit) {
    if (value > 0 && value % unit == 0) return std::nullopt;
    return fmt::format("{} must be a positive multiple of {} here, not {}", name, unit, value);
}

Fault first_fault(std::initializer_list<Fault> faults) {
    const auto* found = std::ranges::find_if(faults, &Fault::has_value);
    return found == faults.end() ? std::nullopt : *found;
}

Fault unless(bool holds, const char* fault) { return holds ? std::nullopt : Fault(fault); }

Fault field_fault(const TilerCase& problem, const Tiling& tiling) {
    for (const TilingField& field : tiling_fields()) {
        const Count highest =
            std::max({largest_field, problem.k, round_up(std::max(problem.m, problem.n), largest_block_side)});
        if (Fault fault = field.derived() ? std::nullopt : range_fault(field.name, tiling.*field.member, 0, highest))
            return fault;
    }
    // Two cores must not share a row of 32 bytes in the pp kernels' NZ output.
    const bool shares_rows = tiling.walks(Walk::bands) && problem.out_dtype == DType::int8 && tiling.base_n < problem.n;
    return first_fault({
        multiple_fault("base_m", tiling.base_m, problem.m_alignment()),
        multiple_fault("base_n", tiling.base_n, shares_rows ? data_block_bytes : problem.n_alignment()),
        multiple_fault("base_k", tiling.base_k, problem.k_alignment()),
        range_fault("base_m", tiling.base_m, 1, largest_l1_field),
        range_fault("base_n", tiling.base_n, 1, largest_l1_field),
        range_fault("base_k", tiling.base_k, 1, largest_l1_field),
        range_fault("used_cores", tiling.used_cores, 1, problem.cores),
    });
}

Fault step_fault(const Tiling& tiling) {
    if (Fault fault = first_fault({range_fault("step_m", tiling.step_m, 1, largest_l1_field),
                                   range_fault("step_n", tiling.step_n, 1, largest_l1_field),
                                   range_fault("step_ka", tiling.step_ka, 1, largest_l1_field),
                                   range_fault("step_kb", tiling.step_kb, 1, largest_l1_field),
                                   range_fault("db_l0c", tiling.db_l0c, 1, 2),
                                   range_fault("iterate_order", tiling.iterate_order, 0, 1)})) {
        return fault;
    }
    const auto spans_k = [&](Count step) { return step * tiling.base_k >= tiling.single_core_k; };
    const auto one_or_two = [](Count depth, Count tile) { return depth == tile || depth == 2 * tile; };
    const auto [shallow, deep] = std::minmax(tiling.step_ka, tiling.step_kb);
    return first_fault({
        unless(one_or_two(tiling.depth_a1, tiling.step_m * tiling.step_ka),
               "depth_a1 must be 1 or 2 times step_m * step_ka"),
        unless(one_or_two(tiling.depth_b1, tiling.step_n * tiling.step_kb),
               "depth_b1 must be 1 or 2 times step_n * step_kb"),
        unless(tiling.step_m == 1 || spans_k(tiling.step_ka),
               "step_m above 1 needs step_ka * base_k to span single_core_k"),
        unless(tiling.step_n == 1 || spans_k(tiling.step_kb),
               "step_n above 1 needs step_kb * base_k to span single_core_k"),
        unless(deep % shallow == 0 || spans_k(deep),
               "the larger of step_ka and step_kb must be a multiple of the smaller, or span k"),
    });
}

Fault region_fault(const TilerCase& problem, const Tiling& tiling) {
    const auto covers = [](Count regions, Count each, Count blocks) {
        return each > 0 && regions == ceil_div(blocks, each);
    };
    return first_fault({
        unless(tiling.single_core_m == tiling.base_m && tiling.single_core_n == tiling.base_n &&
                   tiling.single_core_k == problem.k,
               "in a basic kernel single_core_m, _n and _k are base_m, base_n and k"),
        unless(covers(tiling.m_tile_cnt_l2, tiling.m_tile_block, ceil_div(problem.m, tiling.base_m)),
               "m_tile_cnt_l2 regions of m_tile_block blocks must just cover m"),
        unless(covers(tiling.n_tile_cnt_l2, tiling.n_tile_block, ceil_div(problem.n, tiling.base_n)),
               "n_tile_cnt_l2 regions of n_tile_block blocks must just cover n"),
        range_fault("cal_order", tiling.cal_order, 0, column_order),
    });
}

Fault share_fault(const TilerCase& problem, const Tiling& tiling) {
    // A pass has to start on a strip of an NZ operand.
    const auto n_unit = [&](Elements size) {
        return problem.nz_weights() && size < problem.n ? problem.n_alignment() : fractal_rows;
    };
    const bool splits_k = tiling.splits_k();
    if (Fault fault = first_fault({
            multiple_fault("single_core_m", tiling.single_core_m, fractal_rows),
            multiple_fault("single_core_n", tiling.single_core_n, n_unit(tiling.single_core_n)),
            multiple_fault("real_single_core_m", tiling.share_m(), fractal_rows),
            multiple_fault("real_single_core_n", tiling.share_n(), n_unit(tiling.share_n())),
            range_fault("single_core_batch", tiling.single_core_batch, 1, problem.batches()),
            splits_k ? multiple_fault("single_core_k", tiling.single_core_k, int8_depth)
                     : unless(tiling.single_core_k == problem.k,
                              "only cube_split_k, for int32 output from NZ weights without transposes, can split k"),
        })) {
        return fault;
    }
    const Count passes = ceil_div(grid_shares(problem, tiling), tiling.used_cores) *
                         ceil_div(tiling.share_n(), tiling.single_core_n) *
                         ceil_div(std::min(tiling.share_m(), problem.m), tiling.single_core_m);
    const bool oversized = tiling.mixed() && (tiling.single_core_m > round_up(problem.m, tiling.base_m) ||
                                              tiling.single_core_n > round_up(problem.n, tiling.base_n));
    return first_fault({
        unless(!oversized, "single_core_m and single_core_n must not exceed the output by a whole block"),
        unless(tiling.variant().sums_go != SumsGo::whole_pass ||
                   (problem.m <= tiling.base_m && passes <= max_pending_cross_sets),
               "bf16_opt needs m to fit base_m, and at most 15 passes on a core"),
        unless(tiling.kernel != Kernel::v200_general || !has_narrow_blocks(problem, tiling),
               "blocks under 32 bytes wide need v200_general_clean"),
    });
}

Fault capacity_fault(const TilerCase& problem, const Tiling& tiling) {
    for (const auto& [name, used, capacity] : buffer_use(problem, tiling)) {
        if (used > capacity) return fmt::format("it needs {} bytes of {}, and there are {}", used, name, capacity);
    }
    const Elements longest = tiling.walks(Walk::bands) ? largest_pp_side : largest_block_side;
    const double mmads = static_cast<double>(problem.batches()) * ceil_div(problem.m, tiling.base_m) *
                         ceil_div(problem.n, tiling.base_n) * ceil_div(problem.k, tiling.base_k);
    return first_fault({
        range_fault("base_m", tiling.base_m, 1, longest),
        range_fault("base_n", tiling.base_n, 1, longest),
        range_fault("base_k", tiling.base_k, 1,
                    tiling.walks(Walk::bands) ? pp_buffer_bytes / fractal_rows : l0_half_bytes / fractal_rows),
        tiling.mixed() ? range_fault("ub_calc_m", tiling.ub_calc_m, 1, tiling.base_m) : std::nullopt,
        tiling.walks(Walk::bands) ? range_fault("swizzle_count", tiling.swizzle_count, 1, problem.cores) : std::nullopt,
        range_fault("swizzle_direction", tiling.swizzle_direction, 0, 1),
        unless(mmads <= max_mmads, "its blocks are so small that it passes cubesim's limit of 2^28 MMADs"),
    });
}

std::vector<BufferUse> pp_buffer_use(const TilerCase& problem, const Tiling& tiling) {
    const Soc& soc = problem.soc;
    const Elements outputs = tiling.base_m * tiling.base_n;
    const Elements longer = std::max(tiling.base_m, tiling.base_n);
    const Elements depth = std::min(tiling.base_k, round_down(l0_half_bytes / longer, int8_depth));
    const Bytes per_output = size_of(DType::float16) + (problem.per_token ? float_bytes : 0);
    // A token's scale is held as it comes, and as one row of a strip.
    const Bytes per_row = float_bytes + fractal_rows * float_bytes;
    const Bytes ub = outputs * per_output + tiling.base_n * (sum_bytes + scale_word_bytes) + tiling.base_m * per_row;
    return {{"L0A", 2 * tiling.base_m * depth, soc.l0a_bytes},
            {"L0B", 2 * tiling.base_n * depth, soc.l0b_bytes},
            {"L0C", sums_bytes(tiling.base_m, tiling.base_n), soc.l0c_bytes},
            {"L1", 4 * pp_buffer_bytes, soc.l1_bytes},
            {"each L1 buffer", longer * tiling.base_k, pp_buffer_bytes},
            {"UB", ub, soc.ub_bytes}};
}

bool fits_l0c_twice(const Soc& soc, const Tiling& tiling) {
    return 2 * sums_bytes(tiling.base_m, tiling.base_n) <= soc.l0c_bytes;
}

// What A2/A3 keep in L1 beside the operands.
Bytes l1_bias_bytes(const Problem& problem, const Soc& soc, const Tiling& tiling) {
    return !soc.is_310p() && problem.int32_bias() ? tiling.base_n * sum_bytes : 0;
}

Bytes l1_scale_bytes(const Problem& problem, const Soc& soc, const Tiling& tiling) {
    const bool word_per_column = problem.per_channel && holds_scale_words(problem.x2_scale_dtype);
    return !soc.is_310p() && word_per_column ? tiling.base_n * scale_word_bytes : 0;
}

/// The 310P's general kernel stages a tile of x1, and later a block of results, in both halves of UB.
Bytes staging_bytes(const TilerCase& problem, const Tiling& tiling) {
    const Bytes x1 = tiling.step_m * tiling.base_m * ub_row_pitch(tiling.step_ka * tiling.base_k);
    return 2 * std::max(x1, tiling.base_m * round_up(tiling.base_n * size_of(problem.out_dtype), data_block_bytes));
}

}  // namespace

std::vector<BufferUse> buffer_use(const TilerCase& problem, const Tiling& tiling) {
    if (tiling.walks(Walk::bands)) return pp_buffer_use(problem, tiling);
    const Soc& soc = problem.soc;
    const Bytes depth = bytes_for(tiling.base_k, problem.operands);
    const Bytes l1 = x1_buffer_bytes(soc, tiling.step_m * tiling.base_m, tiling.step_ka * depth) * tiling.a_buffers() +
                     tiling.step_n * tiling.base_n * tiling.step_kb * depth * tiling.b_buffers() +
                     l1_bias_bytes(problem, soc, tiling) + l1_scale_bytes(problem, soc, tiling);
    std::vector<BufferUse> uses{{"L0A", 2 * tiling.base_m * depth, soc.l0a_bytes},
                                {"L0B", 2 * tiling.base_n * depth, soc.l0b_bytes},
                                {"L0C", tiling.db_l0c * sums_bytes(tiling.base_m, tiling.base_n), soc.l0c_bytes},
                                {"L1", l1, soc.l1_bytes}};
    if (soc.is_310p()) uses.push_back({"UB", staging_bytes(problem, tiling), 2 * ub_half_bytes(soc)});
    if (tiling.mixed()) {
        const auto [fixed, per_row] = ub_budget(problem, tiling);
        uses.push_back({"UB", fixed + std::max<Elements>(tiling.ub_calc_m, 1) * per_row, soc.ub_bytes});
    }
    if (const Bytes bias = l1_bias_bytes(problem, soc, tiling))
        uses.push_back({"bias table", tiling.db_l0c * bias, soc.bias_table_bytes});
    if (l1_scale_bytes(problem, soc, tiling) > 0)
        uses.push_back(
            {"fixpipe buffer", scale_table_columns(tiling.base_n) * scale_word_bytes, soc.fixpipe_buffer_bytes});
    return uses;
}

std::optional<std::string> tiling_fault(const TilerCase& problem, const Tiling& tiling) {
    if (Fault fault = kernel_fault(problem, tiling.kernel)) return fault;
    if (Fault fault = field_fault(problem, tiling)) return fault;
    if (tiling.walks(Walk::bands)) return capacity_fault(problem, tiling);
    if (Fault fault = step_fault(tiling)) return fault;
    if (Fault fault = capacity_fault(problem, tiling)) return fault;
    return tiling.walks(Walk::regions) ? region_fault(problem, tiling) : share_fault(problem, tiling);
}

std::optional<std::string> kernel_fault(const TilerCase& problem, Kernel kernel) {
    std::vector<std::string_view> names;
    for (const Kernel able : kernels_for(problem)) {
        if (able == kernel) return std::nullopt;
        names.push_back(name_of(able));
    }
    return fmt::format("{} cannot compute this problem; {} can", name_of(kernel), fmt::join(names, ", "));
}

std::vector<Kernel> kernels_for(const TilerCase& problem) {
    using enum Kernel;
    if (problem.soc.is_310p()) {
        if (!takes_pp_kernel(problem)) return {v200_general, v200_general_clean};
        return {problem.per_token ? v200_pp_pertoken : v200_pp};
    }
    if (problem.is_int4() && !problem.per_token) return {cube_basic};
    if (problem.per_token) {
        std::vector<Kernel> kernels{pertoken_general, pertoken_basic, pertoken_opt};
        if (problem.is_int4()) kernels = {pertoken_basic};
        if (problem.out_dtype == DType::bfloat16 && problem.plain_nz()) kernels.push_back(pertoken_basic_1to2);
        return kernels;
    }
    if (problem.mixed())
        return problem.batches() == 1 ? std::vector{bf16_general, bf16_basic, bf16_opt}
                                      : std::vector{bf16_general, bf16_basic};
    const bool can_split_k = problem.out_dtype == DType::int32 && problem.plain_nz() && problem.x1_format == Format::nd;
    return can_split_k ? std::vector{cube_general, cube_basic, cube_split_k} : std::vector{cube_general, cube_basic};
}

Tiling with_fitting_l0c(const TilerCase& problem, Tiling tiling) {
    const bool fits = fits_l0c_twice(problem.soc, tiling) &&
                      2 * l1_bias_bytes(problem, problem.soc, tiling) <= problem.soc.bias_table_bytes;
    if (tiling.db_l0c == 2 && !fits) tiling.db_l0c = 1;
    return tiling;
}

Count accumulators_in_use(const Soc& soc, const Tiling& tiling) {
    return tiling.db_l0c == 2 && fits_l0c_twice(soc, tiling) && !tiling.variant().unit_flag ? 2 : 1;
}

}  // namespace cubesim
