#include "kernels/grouped_matmul/group_list.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/error.hpp"

namespace cubesim {
namespace {

/// The usual mistake is a list of one type that is declared as another.
std::string_view hint_about_type(const Shape& entries, const GroupedProblem& problem) {
    if (problem.list_type == ListType::totals)
        return problem.takes_only_totals ? "; this operator takes running totals, and not sizes"
                                         : "; a list of sizes has groupListType 1";
    const bool could_be_totals =
        problem.list_type == ListType::sizes && std::ranges::is_sorted(entries) && entries.back() <= problem.m;
    return could_be_totals ? "; a list of running totals has groupListType 0" : "";
}

/// Throws InputError unless the entry gives a group that lies within the tensors.
Group group_at(Count index, const Shape& entries, Elements first_row, const GroupedProblem& problem) {
    const bool is_pair = problem.list_type == ListType::pairs;
    const Count expert = is_pair ? entries[2 * index] : index;
    const Elements value = entries[is_pair ? 2 * index + 1 : index];
    const auto fault = [&](const std::string& reason) {
        const std::string entry = is_pair ? fmt::format("({}, {})", expert, value) : fmt::to_string(value);
        return InputError("groupList[{}] is {}, {}: a device would read or write outside its tensors", index, entry,
                          reason);
    };
    const Elements counted_before = problem.list_type == ListType::totals ? first_row : 0;
    if (value < 0) throw fault("but rows cannot be negative");
    const Elements rows = value - counted_before;
    if (rows < 0)
        throw fault(fmt::format("below the total of {} before it{}", first_row, hint_about_type(entries, problem)));
    if (rows > problem.m - first_row) {
        throw fault(fmt::format("so the group that starts at row {} goes past the {} rows of x{}", first_row, problem.m,
                                problem.list_type == ListType::sizes ? hint_about_type(entries, problem) : ""));
    }
    if (rows > 0 && (expert < 0 || expert >= problem.experts))
        throw fault(fmt::format("but the weight has only experts 0 to {}", problem.experts - 1));
    return {expert, {first_row, rows}};
}

}  // namespace

Count GroupList::active_groups() const {
    return std::ranges::count_if(groups, [](const Group& group) { return group.rows.size > 0; });
}

Shape GroupList::rows_by_expert(Count experts) const {
    Shape sizes(experts);
    for (const Group& group : groups) {
        if (group.rows.size > 0) sizes[group.expert] += group.rows.size;
    }
    return sizes;
}

Count GroupList::expert_of(Elements row) const {
    return std::ranges::upper_bound(groups, row, {}, [](const Group& group) { return group.rows.end(); })->expert;
}

GroupList GroupList::within(Span rows, Count times) const {
    GroupList part;
    for (const Group& group : groups) {
        const Elements first = std::max(group.rows.first, rows.first);
        const Elements size = std::min(group.rows.end(), rows.end()) - first;
        if (size >= 0) part.groups.push_back({group.expert, {(first - rows.first) * times, size * times}});
    }
    return part;
}

GroupList read_group_list(const Shape& entries, const GroupedProblem& problem) {
    const bool has_pairs = problem.list_type == ListType::pairs;
    // The list of a single expert may be longer, and the kernel reads only its first entry.
    const Count length = std::min(std::ssize(entries) / (has_pairs ? 2 : 1), problem.experts);
    GroupList list;
    for (Count index = 0; index < length; ++index) {
        list.groups.push_back(group_at(index, entries, list.rows(), problem));
        if (has_pairs && list.groups.back().rows.size == 0) break;
    }
    for (Count index = std::ssize(list.groups); index < length && list.warning.empty(); ++index) {
        if (entries[2 * index + 1] == 0) continue;
        list.warning = fmt::format("groupList[{}] has rows that are never computed: the empty pair at {} ends the list",
                                   index, list.groups.size() - 1);
    }
    return list;
}

Shape group_list_entries(const Shape& sizes, ListType type) {
    Shape entries = sizes;
    if (type == ListType::totals) std::partial_sum(sizes.begin(), sizes.end(), entries.begin());
    if (type != ListType::pairs) return entries;
    entries.clear();
    for (const bool is_empty : {false, true}) {
        for (Count expert = 0; expert < std::ssize(sizes); ++expert) {
            if ((sizes[expert] == 0) == is_empty) entries.insert(entries.end(), {expert, sizes[expert]});
        }
    }
    return entries;
}

Shape even_sizes(Elements rows, Count experts) {
    Shape sizes;
    for (Count expert = 0; expert < experts; ++expert)
        sizes.push_back(rows * (expert + 1) / experts - rows * expert / experts);
    return sizes;
}

}  // namespace cubesim
