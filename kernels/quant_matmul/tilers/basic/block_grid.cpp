// Follows op_host/op_tiling/quant_batch_matmul_v3_basic_tiling.cpp of the vendor's ops-nn.
#include "kernels/quant_matmul/tilers/basic/block_grid.hpp"

#include <algorithm>
#include <map>

namespace cubesim {

BlockGrid::BlockGrid(Elements m, Elements n, BlockSize block, Count cores)
    : m(m),
      n(n),
      block(block),
      rows(ceil_div(m, block.m)),
      columns(ceil_div(n, block.n)),
      used_cores(std::min(blocks(), cores)),
      rounds(ceil_div(blocks(), used_cores)) {}

Order BlockGrid::order_avoiding_clash(Order otherwise) const {
    if (m_clash()) return Order::column;
    return n_clash() ? Order::row : otherwise;
}

FirstWave BlockGrid::first_wave(Order order) const {
    std::map<Count, Count> in_row;
    std::map<Count, Count> in_column;
    FirstWave wave;
    for (Count core = 0; core < used_cores; ++core) {
        const Count first = core * (blocks() / used_cores) + std::min(core, blocks() % used_cores);
        const Count row = order == Order::row ? first / columns : first % rows;
        const Count column = order == Order::row ? first % columns : first / rows;
        wave.most_in_a_row = std::max(wave.most_in_a_row, ++in_row[row]);
        wave.most_in_a_column = std::max(wave.most_in_a_column, ++in_column[column]);
    }
    wave.lines_touched = std::ssize(in_row) * block.m + std::ssize(in_column) * block.n;
    return wave;
}

}  // namespace cubesim
