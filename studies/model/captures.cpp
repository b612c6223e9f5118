#include <algorithm>
#include <cmath>

#include "studies/model/model.hpp"

namespace cubesim {
namespace {

/// The best way to serve the first so many steps with a given number of sizes, the last step's among them.
struct CaptureChoice {
    double slowdowns = HUGE_VAL;    ///< the sum over those steps of padded time / own time
    std::size_t served_before = 0;  ///< by the smaller sizes
};

}  // namespace

CaptureSizes recommend_capture_sizes(std::span<const SizedTime> steps, Count maximum) {
    constexpr double worth_a_graph = 0.01;
    const std::size_t count = steps.size();
    std::vector<double> speeds_before(count + 1);
    for (std::size_t i = 0; i < count; ++i) speeds_before[i + 1] = speeds_before[i] + 1 / steps[i].us;

    // best[sizes][served], by dynamic programming: the last size serves every step after the size before it.
    std::vector best(std::min<std::size_t>(maximum, count) + 1, std::vector<CaptureChoice>(count + 1));
    best[0][0].slowdowns = 0;
    for (std::size_t sizes = 1; sizes < best.size(); ++sizes) {
        for (std::size_t served = 1; served <= count; ++served) {
            for (std::size_t before = 0; before < served; ++before) {
                const double slowdowns = best[sizes - 1][before].slowdowns +
                                         steps[served - 1].us * (speeds_before[served] - speeds_before[before]);
                if (slowdowns < best[sizes][served].slowdowns) best[sizes][served] = {slowdowns, before};
            }
        }
    }
    double minimum = HUGE_VAL;
    for (const auto& with_sizes : best) minimum = std::min(minimum, with_sizes[count].slowdowns);
    std::size_t sizes = 1;
    while (best[sizes][count].slowdowns > minimum + worth_a_graph * count) ++sizes;

    CaptureSizes chosen{.mean_padding_pct = 100 * (best[sizes][count].slowdowns / count - 1)};
    for (std::size_t served = count; served > 0; served = best[sizes--][served].served_before) {
        const SizedTime& captured = steps[served - 1];
        chosen.sizes.insert(chosen.sizes.begin(), captured.size);
        for (std::size_t i = best[sizes][served].served_before; i < served; ++i)
            chosen.worst_padding_pct = std::max(chosen.worst_padding_pct, 100 * (captured.us / steps[i].us - 1));
    }
    return chosen;
}

}  // namespace cubesim
