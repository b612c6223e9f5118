#include "base/error_statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace cubesim {

double quantile(std::vector<double> values, double share) {
    std::ranges::sort(values);
    const double place = share * static_cast<double>(values.size() - 1);
    const auto below = static_cast<std::size_t>(place);
    return std::lerp(values.at(below), values.at(std::min(below + 1, values.size() - 1)), place - below);
}

ErrorStatistics error_statistics(std::vector<double> errors) {
    if (errors.empty()) return {};
    for (double& error : errors) error = std::abs(error);
    return {std::ssize(errors), std::reduce(errors.begin(), errors.end()) / errors.size(), quantile(errors, 0.5),
            quantile(errors, 0.9), std::ranges::max(errors)};
}

Json statistics_json(const ErrorStatistics& statistics) {
    return {{"rows", statistics.count},
            {"mean_pct", statistics.mean},
            {"median_pct", statistics.median},
            {"p90_pct", statistics.p90},
            {"worst_pct", statistics.worst}};
}

}  // namespace cubesim
