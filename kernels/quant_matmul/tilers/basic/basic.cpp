// From a block size to the basic tiler's order, L1 steps and kernel.
// Follows op_host/op_tiling/quant_batch_matmul_v3_basic_tiling.cpp of the vendor's ops-nn.
#include "kernels/quant_matmul/tilers/basic/basic.hpp"

#include <algorithm>
#include <bit>

#include "kernels/quant_matmul/tilers/basic/block_grid.hpp"
#include "kernels/quant_matmul/tilers/derived_fields.hpp"

namespace cubesim {
namespace {

constexpr Elements deepest_block = 1024;
constexpr Bytes aligned_load_depth = 256;
constexpr Count severe_clash = 9;

void set_block_order(const BlockGrid& grid, Tiling& tiling) {
    const auto avoid_clash = [&](Order otherwise) {
        tiling.is_m_clash = grid.m_clash() ? 1 : 0;
        tiling.is_n_clash = grid.n_clash() ? 1 : 0;
        return grid.order_avoiding_clash(otherwise);
    };
    // Cores move in step along an axis whose block count divides the rounds, or is divided by them.
    const auto locked = [&](Count blocks) { return blocks % grid.rounds == 0 || grid.rounds % blocks == 0; };
    const Count column_clash = grid.first_wave(Order::column).clash();

    Order order = Order::row;
    if (grid.n > wide_output_ratio * grid.m) {
        order = avoid_clash(Order::column);
    } else if (column_clash >= severe_clash && column_clash > grid.first_wave(Order::row).clash()) {
        return;  // cal_order stays 0, which the kernel reads as row order
    } else if (locked(grid.columns) && (!locked(grid.rows) || grid.block.m < grid.block.n)) {
        order = Order::column;
    } else if (!locked(grid.rows)) {
        order = avoid_clash(Order::row);
    }
    tiling.cal_order = static_cast<Count>(order);
}

/// One operand's loads into L1: `step` base blocks of `side` lines.
struct L1Share {
    Elements side;
    Count step;
};

/// Half of L1 for each operand, in two buffers.
std::pair<L1Share, L1Share> split_l1(const TilerCase& problem, const Tiling& tiling) {
    const Bytes l1 = problem.soc.l1_bytes;
    Count depth_a = l1 / 2 / tiling.base_m / tiling.base_k * problem.values_per_byte();
    Count depth_b = l1 / 2 / tiling.base_n / tiling.base_k * problem.values_per_byte();
    const Bytes per_column =
        (problem.int32_bias() ? size_of(DType::int32) : 0) + (problem.mixed() ? 0 : scale_word_bytes);
    const Bytes reserve = tiling.base_n * tiling.db_l0c * per_column;
    if ((depth_a * tiling.base_m + depth_b * tiling.base_n) * bytes_for(tiling.base_k, problem.operands) >=
        l1 - reserve) {
        Count& deeper = depth_a >= depth_b ? depth_a : depth_b;
        deeper /= 2;
    }
    return {{tiling.base_m, depth_a / 2}, {tiling.base_n, depth_b / 2}};
}

/// An operand whose rows run along m or n gains nothing from deep loads. The other may take the space that frees.
void shorten_loads(L1Share& shortened, L1Share* other) {
    const Count freed_steps = shortened.step - std::min<Count>(shortened.step, 2);
    shortened.step -= freed_steps;
    if (other != nullptr && other->step <= 4 && freed_steps * shortened.side >= other->step * other->side) {
        other->step *= 2;
    }
}

/// How many times deeper than the other one operand is loaded. The narrower the block, the less they may differ.
Count capped_step_ratio(Count ratio, Elements narrowest_side) {
    if (narrowest_side < 64) return 1;
    return narrowest_side < 128 ? std::min<Count>(ratio, 2) : ratio;
}

/// With a short k one vector core cannot keep up with the cube. The vendor adds a second for large enough outputs.
bool is_vector_bound(const TilerCase& problem, const BlockGrid& grid) {
    constexpr Elements short_k = 1152;
    constexpr Count many_blocks = 682;
    constexpr Elements middling_k = 1536;
    constexpr Elements tall_m = 12544;
    constexpr Elements wide_n = 1280;
    if (problem.k <= short_k) return grid.blocks() >= many_blocks;
    return problem.k <= middling_k && problem.m >= tall_m && problem.n >= wide_n;
}

Kernel basic_kernel(const TilerCase& problem, const BlockGrid& grid) {
    if (!problem.per_token) return problem.mixed() ? Kernel::bf16_basic : Kernel::cube_basic;
    const bool two_vector_cores =
        is_vector_bound(problem, grid) && problem.out_dtype == DType::bfloat16 && problem.plain_nz();
    return two_vector_cores ? Kernel::pertoken_basic_1to2 : Kernel::pertoken_basic;
}

}  // namespace

Elements basic_block_depth(BlockSize block, DType operands) {
    const Elements deepest = std::min(deepest_block, elements_in(l0_half_bytes / std::max(block.m, block.n), operands));
    return std::max<Elements>(fractal_depth(operands), std::bit_floor(static_cast<std::uint64_t>(deepest)));
}

void set_basic_l1_steps(const TilerCase& problem, Tiling& tiling) {
    auto [a, b] = split_l1(problem, tiling);
    L1Share& shorter = a.step < b.step ? a : b;
    L1Share& longer = a.step < b.step ? b : a;
    shorter.step = std::max<Count>(shorter.step, 1);
    longer.step = std::max<Count>(longer.step, 1);

    Bytes depth = bytes_for(shorter.step * tiling.base_k, problem.operands);
    if (problem.k <= 512) depth = std::min(depth, aligned_load_depth);
    const Count aligned_step = round_down(depth, aligned_load_depth) / tiling.base_k * problem.values_per_byte();
    if (aligned_step == 0) {
        longer.step = round_down(longer.step, shorter.step);
    } else {
        shorter.step = aligned_step;
        longer.step = aligned_step * capped_step_ratio(longer.step / aligned_step, std::min(a.side, b.side));
        if (aligned_step % 2 == 0) {
            const bool nd_rows_along_n = !problem.nz_weights() && !problem.transpose_x2;
            if (problem.transpose_x1) shorten_loads(a, problem.transpose_x2 ? &b : nullptr);
            if (nd_rows_along_n) shorten_loads(b, problem.transpose_x1 ? nullptr : &a);
        }
    }
    tiling.step_m = tiling.step_n = 1;
    tiling.step_ka = a.step;
    tiling.step_kb = b.step;
    tiling.depth_a1 = 2 * a.step;
    tiling.depth_b1 = 2 * b.step;
}

Tiling basic_tiling(const TilerCase& problem, BlockSize block) {
    const BlockGrid grid(problem.m, problem.n, block, problem.cores);
    const bool two_accumulators = 2 * block.m * block.n * sum_bytes <= problem.soc.l0c_bytes &&
                                  (block.n <= 128 || (problem.mixed() && !problem.int32_bias()));
    Tiling tiling{
        .kernel = basic_kernel(problem, grid),
        .used_cores = grid.used_cores,
        .single_core_m = block.m,
        .single_core_n = block.n,
        .single_core_k = problem.k,
        .base_m = block.m,
        .base_n = block.n,
        .base_k = basic_block_depth(block, problem.operands),
        .db_l0a = 2,
        .db_l0b = 2,
        .db_l0c = two_accumulators ? 2 : 1,
    };
    set_block_order(grid, tiling);
    set_basic_l1_steps(problem, tiling);
    set_l2_regions(problem, grid, tiling);
    set_derived_fields(problem, tiling);
    return tiling;
}

Tiling basic_tiling(const TilerCase& problem) { return basic_tiling(problem, choose_basic_block(problem)); }

}  // namespace cubesim
