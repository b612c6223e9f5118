// The grouped matmul written the obvious way: a plain reference matmul for each group.
#pragma once

#include <algorithm>

#include "tests/support/reference.hpp"

namespace cubesim::test {

struct ExpertRows {
    Count expert = 0;
    Elements rows = 0;
};

/// The weights, scales and biases of the experts lie one after another.
struct GroupedInputs {
    Inputs rows;  ///< its problem has the capacity as m, and its x1 and x1_scale are the call's
    std::vector<Inputs> experts;

    GroupedInputs(const Problem& problem, Count count, std::uint64_t seed, bool extreme)
        : rows(random_inputs(problem, seed, extreme)) {
        Problem one_row = problem;
        one_row.m = 1;
        for (Count expert = 0; expert < count; ++expert) experts.push_back(random_inputs(one_row, ++seed, extreme));
    }

    Blob stacked(Blob Inputs::* tensor) const {
        Blob all;
        for (const Inputs& expert : experts) all.insert(all.end(), (expert.*tensor).begin(), (expert.*tensor).end());
        return all;
    }

    /// The rows that the groups cover. A float16 result without token scales is that with token scales of 1.
    Blob output(const std::vector<ExpertRows>& groups) const {
        const auto rows_from = [](const Blob& blob, Elements first, Elements count, Bytes each) {
            return Blob(blob.begin() + first * each, blob.begin() + (first + count) * each);
        };
        Blob out;
        Elements first = 0;
        for (const auto& [expert, count] : groups) {
            if (count == 0) continue;
            Inputs group = experts[expert];
            group.problem.m = count;
            group.x1 = rows_from(rows.x1, first, count, rows.problem.k);
            group.x1_scale = rows.problem.per_token ? rows_from(rows.x1_scale, first, count, sizeof(float))
                                                    : blob_of(std::vector(count, 1.0F));
            group.problem.per_token |= rows.problem.out_dtype == DType::float16;
            std::ranges::copy(reference_output(group, {}), std::back_inserter(out));
            first += count;
        }
        return out;
    }
};

inline std::vector<std::int64_t> written_as_list(const std::vector<ExpertRows>& groups, std::int64_t type) {
    std::vector<std::int64_t> list;
    std::int64_t total = 0;
    for (const auto& [expert, rows] : groups) {
        if (type == 2) list.push_back(expert);
        list.push_back(type == 0 ? total += rows : rows);
    }
    return list;
}

}  // namespace cubesim::test
