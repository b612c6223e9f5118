#include "studies/cliffs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace cubesim {
namespace {

constexpr double min_cliff = 1.08;

std::string cliff_at(const SizedTime& before, const SizedTime& here, const SizedTime& fastest_later,
                     std::string_view name) {
    if (here.us > min_cliff * fastest_later.us) {
        return fmt::format("{:.0f}% slower than the larger {} {}", 100 * (here.us / fastest_later.us - 1), name,
                           fastest_later.size);
    }
    const double growth = static_cast<double>(here.size) / static_cast<double>(before.size);
    if (before.size == 0 || here.us <= min_cliff * growth * before.us) return "";
    return fmt::format("{:.0f}% more time than {} {} for {:.0f}% more rows", 100 * (here.us / before.us - 1), name,
                       before.size, 100 * (growth - 1));
}

}  // namespace

std::vector<std::string> find_cliffs(std::span<const SizedTime> series, std::string_view name) {
    std::vector<std::size_t> rising(series.size());
    std::iota(rising.begin(), rising.end(), 0);
    std::ranges::stable_sort(rising, {}, [&](std::size_t index) { return series[index].size; });
    std::vector<std::string> cliffs(series.size());
    const SizedTime* fastest_later = nullptr;
    for (std::size_t place = rising.size(); place-- > 0;) {
        const SizedTime& here = series[rising[place]];
        if (fastest_later == nullptr || here.us < fastest_later->us) fastest_later = &here;
        cliffs[rising[place]] = cliff_at(series[rising[place == 0 ? 0 : place - 1]], here, *fastest_later, name);
    }
    return cliffs;
}

}  // namespace cubesim
