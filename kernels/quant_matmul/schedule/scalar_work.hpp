// How much scalar code the vendor's kernels run, and where.
#pragma once

#include "kernels/quant_matmul/tiling.hpp"
#include "kernels/toolkit/matmul/block.hpp"
#include "model/isa/instruction.hpp"

namespace cubesim {

/// Instructions of the vendor's source (9.1.0) when compiled for x86 at -O2, which stand in for the device's.
/// A kernel that was not counted takes the figures of its nearest relative.
constexpr LibraryWork library_work_of(Kernel kernel) {
    using enum Kernel;
    switch (kernel) {
        case cube_basic: return {.step = 162, .chunk = 599, .block = 1330};
        case bf16_basic: return {.step = 156, .chunk = 591, .block = 1172, .slice = 481};
        case pertoken_basic:
        case pertoken_basic_1to2: return {.step = 157, .chunk = 595, .block = 1238, .slice = 700};
        case pertoken_opt: return {.step = 156, .chunk = 430, .block = 934, .vector_block = 881};
        case bf16_general:
        case bf16_opt: return {.step = 157, .chunk = 426, .block = 954, .vector_block = 620};
        case pertoken_general: return {.step = 157, .chunk = 426, .block = 946, .slice = 720};
        case v200_pp:
        case v200_pp_pertoken: return {.block = 1016};  // these do not use the library's loop
        case cube_general:
        case cube_split_k:
        case v200_general:
        case v200_general_clean: break;
    }
    return {.step = 136, .chunk = 401, .block = 1016};
}

/// The kernels take 1135 to 1633 instructions to reach their first load. Device times do not follow those differences,
/// so every core takes the middle. They do show a longer start where one core does the whole job.
inline ScalarWork library_start_up(Kernel kernel, const Soc& soc) {
    constexpr double instructions = 1400;
    return {static_cast<Count>(instructions * (variant_of(kernel).mixed() ? 1 : soc.direct_start_factor)),
            ScalarWork::Kind::start_up};
}

}  // namespace cubesim
