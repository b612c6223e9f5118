// Which core computes which part of each group, and in what order.
#pragma once

#include "base/generator.hpp"
#include "kernels/grouped_matmul/group_list.hpp"
#include "kernels/grouped_matmul/tiler.hpp"

namespace cubesim {

/// One block high and up to task_width wide, within one group.
struct GroupTask {
    Count entry = 0;  ///< of the list
    Count expert = 0;
    Span m;
    Span n;
    bool is_only_row = false;  ///< of its group, so that no other task reads this part of the weight
};

struct GridPlace {
    Count row = 0;
    Count column = 0;

    bool operator==(const GridPlace&) const = default;
};

/// Where a group's task of this number lies in its grid of tasks.
GridPlace place_of_task(Count task, Count rows, Count columns);

/// Tasks are numbered through all groups, and the cores take them in turn.
Generator<GroupTask> tasks_of(const GroupList& list, Elements n, const GroupedTiling& tiling, Count core);

}  // namespace cubesim
