#include "studies/run/confidence.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cubesim {
namespace {

constexpr std::array accuracy_class_table{
    AccuracyClass{"NZ, m <= 64", 6},   AccuracyClass{"NZ, 64 < m < 2048", 10},
    AccuracyClass{"NZ, m >= 2048", 2}, AccuracyClass{"ND weights", 12},
    AccuracyClass{"310P", 15},
};

}  // namespace

std::span<const AccuracyClass> accuracy_classes() { return accuracy_class_table; }

const AccuracyClass& accuracy_class_of(const Plan& plan) {
    static constexpr AccuracyClass unknown{"other", 25};
    const auto* found = std::ranges::find(accuracy_class_table, plan.accuracy_class(), &AccuracyClass::name);
    return found == accuracy_class_table.end() ? unknown : *found;
}

std::vector<std::string> timing_caveats(const Plan& plan, const TimingOptions& options, const Traffic& traffic) {
    std::vector<std::string> caveats = plan.unmeasured(traffic.dram_read);
    if (plan.soc.device_runs == 0)
        caveats.insert(caveats.begin(), fmt::format("{}: its figures are those of its family", plan.soc.name));
    if (options.warm_weights) caveats.emplace_back("weights that start in L2");
    for (std::string& caveat : caveats) caveat.insert(0, "no device measurement covers ");
    return caveats;
}

}  // namespace cubesim
