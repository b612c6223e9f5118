#include "studies/tune/padding.hpp"

#include <algorithm>
#include <set>

#include "kernels/quant_matmul/tiling_rules.hpp"

namespace cubesim {
namespace {

constexpr Count most_paddings_tiled = 4096;
constexpr double most_padding_effort = 2e8;
constexpr std::size_t padding_batch = 8;
constexpr double least_padding_gain = 0.99;

struct PaddedJob {
    TimeBound bound;
    Job job;
};

/// The least m of each run that shares a tiling and a number of blocks: more rows in the same blocks only take longer.
std::vector<PaddedJob> distinct_paddings(const Platform& platform, const Job& job, const TimingOptions& options) {
    const auto identity = [](const Job& each) {
        return std::pair{each.choice.tiling, ceil_div(each.launched().m, each.choice.tiling.base_m)};
    };
    std::set seen{identity(job)};
    std::vector<PaddedJob> padded;
    const Elements room = job.problem.m / 10;
    const Elements step = room <= most_paddings_tiled ? 1 : round_up(ceil_div(room, most_paddings_tiled), fractal_rows);
    Problem problem = job.problem;
    for (problem.m = round_up(job.problem.m + 1, step); problem.m <= job.problem.m + room; problem.m += step) {
        try {
            Job larger = make_job(platform, call_for(problem));
            if (seen.insert(identity(larger)).second)
                padded.push_back({time_bound(larger.launched(), larger.choice.tiling, options), std::move(larger)});
        } catch (const InputError&) {
            break;  // past a limit of the API's or of ours
        }
    }
    std::ranges::stable_sort(padded, {}, [](const PaddedJob& each) { return each.bound.least_us; });
    return padded;
}

}  // namespace

std::optional<Padding> best_padding(const Platform& platform, const Job& job, double duration_us,
                                    const SearchOptions& options) {
    const std::vector<PaddedJob> padded = distinct_paddings(platform, job, options.timing);
    std::optional<Padding> best;
    double to_beat = least_padding_gain * duration_us;
    double spent = 0;
    for (std::size_t first = 0; first < padded.size() && padded[first].bound.least_us < to_beat &&
                                spent < options.effort * most_padding_effort;
         first += padding_batch) {
        const std::span batch = std::span(padded).subspan(first, std::min(padding_batch, padded.size() - first));
        const std::vector<Json> times = options.workers.map(std::ssize(batch), [&](Count index) {
            return simulate_timing(batch[index].job, options.timing).duration_us;
        });
        for (std::size_t index = 0; index < batch.size(); ++index) {
            spent += batch[index].bound.effort;
            if (times[index] >= to_beat) continue;
            to_beat = times[index];
            best = {batch[index].job.problem.m, to_beat, batch[index].job.choice.tiling};
        }
    }
    return best;
}

}  // namespace cubesim
