#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "kernels/quant_matmul/tilers/derived_fields.hpp"
#include "kernels/quant_matmul/tiling_rules.hpp"

namespace cubesim {
namespace {

std::optional<std::string> unsafe_regions(const Problem& problem, const Tiling& tiling) {
    const Count down = ceil_div(problem.m, tiling.base_m);
    const Count across = ceil_div(problem.n, tiling.base_n);
    if (tiling.m_tile_block <= down && tiling.n_tile_block <= across) return std::nullopt;
    return fmt::format(
        "its regions are larger than the matrix. m_tile_block must be at most {}, and n_tile_block at most {}", down,
        across);
}

std::optional<std::string> unsafe_shares(const Problem& problem, const Tiling& tiling) {
    const Count shares = grid_shares(problem, tiling);
    if (tiling.mixed() && tiling.used_cores != shares) {
        return fmt::format(
            "each core takes exactly one rectangle of the output, but used_cores is {} and there are {}. Change "
            "used_cores, or real_single_core_m and real_single_core_n",
            tiling.used_cores, shares);
    }
    if (tiling.variant().sums_go == SumsGo::row_of_slots && std::min(problem.m, tiling.share_m()) > tiling.base_m &&
        std::min(problem.n, tiling.share_n()) > tiling.base_n) {
        return "it does not rewind its slots for a new row of blocks, so cores race in the workspace. A core's share "
               "must be one block high or one block wide; or use pertoken_general";
    }
    if (tiling.splits_k() && tiling.step_kb * tiling.base_k < std::min(problem.k, tiling.single_core_k)) {
        return fmt::format(
            "one load of x2 must span a core's k, but step_kb * base_k is {} and single_core_k is {}. Raise step_kb, "
            "or lower single_core_k",
            tiling.step_kb * tiling.base_k, tiling.single_core_k);
    }
    return std::nullopt;
}

/// The kernels take an operand's matrix as the output's number modulo the operand's count. That is right only if no
/// axis is broadcast after the operand's first real one.
bool broadcasts_inner_axis(const Shape& operand, const Shape& out) {
    const auto first_real = std::ranges::find_if(operand, [](Count size) { return size > 1; });
    return !std::equal(first_real, operand.end(), out.end() - (operand.end() - first_real));
}

struct Suspicion {
    bool (*applies)(const Problem& problem, const Tiling& tiling);
    std::string_view fault;  ///< what the kernel does
    std::string_view cure;
};

constexpr std::array suspicions{
    Suspicion{[](const Problem& problem, const Tiling& tiling) {
                  return tiling.kernel == Kernel::v200_pp && problem.out_dtype == DType::int8;
              },
              "writes float16 where int8 was asked for", "keep m below 1024"},
    Suspicion{[](const Problem& problem, const Tiling& tiling) {
                  return tiling.kernel == Kernel::v200_pp && !problem.per_channel;
              },
              "reads n scales, past the end of a per-tensor one", "repeat the scale n times"},
    Suspicion{[](const Problem& problem, const Tiling& tiling) {
                  return tiling.kernel == Kernel::pertoken_general && problem.x1_format == Format::nz &&
                         round_up(problem.k, fractal_rows) % int8_depth != 0;
              },
              "steps through x2 by a wrong stride once the API has converted x1 to NZ, so it reads wrong weights, and "
              "past their end",
              "pad k to a multiple of 32"},
    Suspicion{[](const Problem& problem, const Tiling& tiling) {
                  return tiling.kernel == Kernel::pertoken_opt && problem.bias_dtype == DType::float32;
              },
              "frees a float32 bias before it has been added, which is a race", "give the bias another type"},
    Suspicion{[](const Problem& problem, const Tiling& /*tiling*/) {
                  return broadcasts_inner_axis(problem.x1_batch, problem.out_batch()) ||
                         broadcasts_inner_axis(problem.x2_batch, problem.out_batch());
              },
              "reads the wrong matrix when a batch axis other than the leading ones is broadcast",
              "expand the operand first"},
    Suspicion{[](const Problem& /*problem*/, const Tiling& tiling) {
                  return tiling.variant().sums_go == SumsGo::mailbox && tiling.used_cores > 1 &&
                         filled_pass_bytes(tiling) > vendors_pass_bytes(tiling);
              },
              "has too little workspace for a ragged pass of several blocks both ways",
              "make single_core_m and single_core_n whole blocks"},
};

}  // namespace

std::optional<std::string> unsafe_tiling_fault(const Problem& problem, const Tiling& tiling) {
    if (tiling.walks(Walk::bands)) return std::nullopt;
    const auto fault = tiling.walks(Walk::regions) ? unsafe_regions(problem, tiling) : unsafe_shares(problem, tiling);
    if (!fault) return std::nullopt;
    return fmt::format("the vendor's {} kernel would run it wrongly: {}", name_of(tiling.kernel), *fault);
}

std::vector<std::string> suspected_faults(const Problem& problem, const Tiling& tiling) {
    std::vector<std::string> warnings;
    for (const auto& [applies, fault, cure] : suspicions) {
        if (!applies(problem, tiling)) continue;
        warnings.push_back(
            fmt::format("a device may give another result: in the vendor's source, the {} kernel {}. cubesim gives the "
                        "documented result. To be safe, {}",
                        name_of(tiling.kernel), fault, cure));
    }
    return warnings;
}

}  // namespace cubesim
