#include "studies/model/routing.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>

#include "base/error.hpp"
#include "studies/model/serving.hpp"

namespace cubesim {
namespace {

Elements rows_in(std::span<const Elements> groups) {
    return std::accumulate(groups.begin(), groups.end(), Elements{0});
}

/// The rows of every expert on every rank. The modulo keeps the draw the same with any standard library.
Shape draw_choices(Count experts, Count top_k, Elements tokens, std::mt19937_64& random) {
    Shape rows(experts);
    std::vector<Count> order(experts);
    std::iota(order.begin(), order.end(), 0);
    for (Elements token = 0; token < tokens; ++token) {
        for (Count choice = 0; choice < top_k; ++choice) {
            std::swap(order[choice], order[choice + random() % (experts - choice)]);
            ++rows[order[choice]];
        }
    }
    return rows;
}

bool is_a3(const Soc& soc) { return soc.product == "Atlas A3"; }

Dispatch dispatch_for(const Parallelism& parallel, const Soc& soc, Count groups, bool is_small_step) {
    constexpr Count min_mc2_ranks_on_a2 = 16;
    constexpr Count max_mc2_groups_on_a2 = 24;
    if (parallel.ep() == 1 || !serving_rules(soc).has_expert_dispatch) return Dispatch::all_gather;
    if (is_a3(soc)) return is_small_step ? Dispatch::mc2 : Dispatch::all_to_all;
    const bool suits_mc2 = parallel.ep() >= min_mc2_ranks_on_a2 && groups <= max_mc2_groups_on_a2;
    return is_small_step && suits_mc2 ? Dispatch::mc2 : Dispatch::all_gather;
}

}  // namespace

std::string_view name_of(Dispatch dispatch) {
    constexpr std::array<std::string_view, 3> names{"all_gather", "mc2", "all_to_all"};
    return names.at(static_cast<std::size_t>(dispatch));
}

bool can_fuse_mc2(const Parallelism& parallel, const Soc& soc) {
    constexpr Count max_ranks = 32;
    return is_a3(soc) && parallel.ep() > 1 && parallel.ep() <= max_ranks;
}

Shape typical_group_sizes(const Experts& experts, const Parallelism& parallel, Elements tokens) {
    constexpr Count ranks_compared = 16;
    constexpr Elements max_choices = 1 << 26;
    const Elements all_tokens = tokens * parallel.dp;
    if (all_tokens * experts.top_k > max_choices)
        throw InputError("tokens x dp x num_experts_per_tok is above the limit of {}", max_choices);
    const Count copies = experts.count + parallel.redundant_experts;
    const Count groups = copies / parallel.ep();
    const double share = static_cast<double>(experts.top_k) / static_cast<double>(copies);
    const double expected_active = groups * (1 - std::pow(1 - share, all_tokens));
    const double expected_rows = groups * share * all_tokens;
    const auto distance = [&](std::span<const Elements> sizes) {
        const auto active = groups - std::ranges::count(sizes, 0);
        return std::tuple(active == 0, std::abs(active - expected_active), std::abs(rows_in(sizes) - expected_rows));
    };

    std::mt19937_64 random(1);
    Shape typical(groups);
    for (Count compared = 0; compared < ranks_compared; compared += parallel.ep()) {
        const Shape rows = draw_choices(copies, experts.top_k, all_tokens, random);
        for (Count rank = 0; rank < parallel.ep(); ++rank) {
            const auto sizes = std::span(rows).subspan(rank * groups, groups);
            if (distance(sizes) < distance(typical)) typical.assign(sizes.begin(), sizes.end());
        }
    }
    return typical;
}

RoutedRows routed_rows(const Experts& experts, const Parallelism& parallel, const Soc& soc, Elements tokens,
                       Elements largest_graph, Shape group_sizes) {
    constexpr Elements max_own_tokens_for_mc2 = 512;
    const Count groups = (experts.count + parallel.redundant_experts) / parallel.ep();
    if (std::ssize(group_sizes) != groups)
        throw InputError("a rank has {} experts, but {} group sizes are given", groups, group_sizes.size());
    const Elements own_tokens = ceil_div(tokens, parallel.tp);
    const Elements rows = rows_in(group_sizes);
    RoutedRows routed{dispatch_for(parallel, soc, experts.count / parallel.ep(),
                                   tokens <= largest_graph && own_tokens <= max_own_tokens_for_mc2),
                      tokens * parallel.dp * experts.top_k, std::move(group_sizes)};
    if (routed.dispatch == Dispatch::mc2)
        routed.capacity = own_tokens * parallel.ep() * std::min(groups, experts.top_k);
    if (rows > routed.capacity)
        throw InputError("the group sizes add up to {}, but {} tokens bring a rank at most {} rows", rows, tokens,
                         routed.capacity);
    if (routed.dispatch == Dispatch::all_to_all) {
        routed.capacity = rows;
        routed.rows_sent = own_tokens * experts.top_k;
    }
    return routed;
}

}  // namespace cubesim
