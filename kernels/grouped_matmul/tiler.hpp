// The host's tiling of a grouped matmul. It is a closed form, and never sees how many rows each expert has.
#pragma once

#include <string>
#include <vector>

#include "kernels/grouped_matmul/problem.hpp"
#include "kernels/toolkit/quantizer/tile_choices.hpp"
#include "model/chip/soc.hpp"

namespace cubesim {

using quantizer::TileChoices;

/// One build of the kernel.
struct GroupedVariant {
    std::string_view name;
    Count vector_cores = 0;  ///< for each cube core
    bool is_fixed = false;   ///< its tiling is compiled in, and it does not stagger k
};

struct GroupedTiling {
    GroupedVariant variant;
    Count used_cores = 0;
    Elements base_m = 128;
    Elements base_n = 256;
    Elements base_k = 128;
    Count step_ka = 0;
    Count step_kb = 0;
    Count a_buffers = 2;
    Elements task_width = 0;        ///< a task is one block high
    Elements slice_rows = 0;        ///< that a vector core finishes at a time
    Bytes reserved_slot_bytes = 0;  ///< the workspace is sized before the hint can lower base_m
    bool goes_row_by_row = false;   ///< however many rows of tasks a group has
    bool is_changed = false;        ///< by the user
    std::string reason;

    static constexpr Count b_buffers = 2;
    static constexpr Count slots_per_core = 4;

    Bytes slot_bytes() const { return base_m * base_n * sum_bytes; }
    Bytes hand_off_bytes() const {
        return variant.vector_cores == 0 ? 0 : used_cores * slots_per_core * reserved_slot_bytes;
    }
};

/// The problem must not be empty. Throws InputError if the user's choices cannot run.
GroupedTiling tile_grouped(const GroupedProblem& problem, const Soc& soc, TileChoices& choices);

/// Makes the user's changes to the cube cores' part of a tiling. Throws InputError if they cannot run.
void retile_product(GroupedTiling& tiling, const GroupedProblem& problem, const Soc& soc, TileChoices& choices);

/// The fields that retile_product() asks about, and then `more`.
std::vector<std::string_view> product_tiling_fields(std::initializer_list<std::string_view> more);

std::vector<BufferUse> cube_buffers(const GroupedTiling& tiling, const GroupedProblem& problem, const Soc& soc);

}  // namespace cubesim
