#include "base/error_statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace cubesim {

ErrorStatistics error_statistics(std::vector<double> errors) {
    if (errors.empty()) return {};
    for (double& error : errors) error = std::abs(error);
    std::ranges::sort(errors);
    const auto quantile = [&](double share) {
        const double place = share * static_cast<double>(errors.size() - 1);
        const auto below = static_cast<std::size_t>(place);
        return std::lerp(errors[below], errors[std::min(below + 1, errors.size() - 1)], place - below);
    };
    return {std::ssize(errors), std::reduce(errors.begin(), errors.end()) / errors.size(), quantile(0.5), quantile(0.9),
            errors.back()};
}

}  // namespace cubesim
