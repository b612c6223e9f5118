// A grid of blocks shared out between cores, and how often those cores start on the same data.
#pragma once

#include <optional>

#include "kernels/quant_matmul/tilers/basic/basic.hpp"

namespace cubesim {

/// The values are cal_order's. In `row` order n varies fastest.
enum class Order : std::uint8_t { row = 1, column = column_order };

/// An output that is so many times wider than tall is walked in column order.
constexpr Count wide_output_ratio = 5;

/// The blocks that the cores take first.
struct FirstWave {
    Count max_in_a_row = 0;
    Count max_in_a_column = 0;
    Elements lines_touched = 0;  ///< rows of x1 plus columns of x2

    Count clash() const { return std::max(max_in_a_row, max_in_a_column); }
};

struct BlockGrid {
    BlockGrid(Elements m, Elements n, BlockSize block, Count cores);

    Elements m;
    Elements n;
    BlockSize block;
    Count rows;
    Count columns;
    Count used_cores;
    Count rounds;

    Count blocks() const { return rows * columns; }

    /// Half of the cores would start in the same column (row) of blocks.
    bool m_clash() const { return used_cores >= 2 && rows % (used_cores / 2) == 0; }
    bool n_clash() const { return used_cores >= 2 && columns % (used_cores / 2) == 0; }
    Order order_avoiding_clash(Order otherwise) const;
    Order natural_order() const { return order_avoiding_clash(n / wide_output_ratio > m ? Order::column : Order::row); }

    FirstWave first_wave(Order order) const;
};

/// Cuts the grid into regions whose operands fit L2. Where there is a cut to choose, it also replaces cal_order.
void set_l2_regions(const TilerCase& problem, const BlockGrid& grid, Tiling& tiling);

}  // namespace cubesim
