// Follows op_kernel/grouped_matmul_utils.h of ops-transformer 9.1.0.
#include "kernels/grouped_matmul/walk.hpp"

#include <numeric>

namespace cubesim {

/// A low grid goes row by row. A higher one goes along diagonals within panels of 8 x 8, so that cores that run at the
/// same time read different rows and columns.
GridPlace place_of_task(Count task, Count rows, Count columns) {
    constexpr Count max_plain_rows = 5;
    constexpr Count panel_side = 8;
    if (rows <= max_plain_rows) return {task / columns, task % columns};

    const Span band = Span{0, rows}.piece(task / (panel_side * columns), panel_side);
    const Count in_band = task % (panel_side * columns);
    const Span panel = Span{0, columns}.piece(in_band / (panel_side * band.size), panel_side);
    const Count step = in_band % (panel_side * band.size);
    return {band.first + step % band.size, panel.first + (step + step / std::lcm(band.size, panel.size)) % panel.size};
}

Generator<GroupTask> tasks_of(const GroupList& list, Elements n, const GroupedTiling& tiling, Count core) {
    const Span all_columns{0, n};
    const Count columns = all_columns.pieces(tiling.task_width);
    Count next = core;  // counted from the start of the group
    for (Count entry = 0; entry < std::ssize(list.groups); ++entry) {
        const Group& group = list.groups[entry];
        const Count rows = group.rows.pieces(tiling.base_m);
        for (; next < rows * columns; next += tiling.used_cores) {
            const GridPlace place =
                tiling.goes_row_by_row ? GridPlace{next / columns, next % columns} : place_of_task(next, rows, columns);
            GroupTask task{entry, group.expert, group.rows.piece(place.row, tiling.base_m),
                           all_columns.piece(place.column, tiling.task_width), rows == 1};
            co_yield task;
        }
        next -= rows * columns;
    }
}

}  // namespace cubesim
