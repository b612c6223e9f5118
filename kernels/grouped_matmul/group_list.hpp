// The group list, which says which rows belong to which expert, in its three spellings.
#pragma once

#include <string>

#include "kernels/grouped_matmul/problem.hpp"
#include "kernels/toolkit/span.hpp"

namespace cubesim {

struct Group {
    Count expert = 0;
    Span rows;
};

struct GroupList {
    std::vector<Group> groups;  ///< one for each entry that the kernel reads, so some may be empty
    std::string warning;        ///< about entries that it never reaches

    Elements rows() const { return groups.empty() ? 0 : groups.back().rows.end(); }
    Count active_groups() const;
    Shape rows_by_expert(Count experts) const;
    /// The row must be in a group.
    Count expert_of(Elements row) const;
    /// The entries that a kernel reads for these rows, with the rows counted from their first and each taken `times`.
    GroupList within(Span rows, Count times = 1) const;
};

/// A device checks nothing here, and leaves its tensors on a bad entry. This throws an InputError that names it.
GroupList read_group_list(const Shape& entries, const GroupedProblem& problem);

/// The values of the list that gives the experts these sizes, in order.
Shape group_list_entries(const Shape& sizes, ListType type);

/// Sizes that differ by at most one.
Shape even_sizes(Elements rows, Count experts);

}  // namespace cubesim
