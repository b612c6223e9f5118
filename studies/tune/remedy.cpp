#include "studies/tune/remedy.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <set>

#include "kernels/grouped_matmul/operator.hpp"
#include "kernels/quant_matmul/matmul_plan.hpp"
#include "kernels/quant_matmul/tilers/bank.hpp"
#include "studies/run/planning.hpp"
#include "studies/tune/descent.hpp"

namespace cubesim {
namespace {

/// A larger capacity costs memory, so no more than this multiple is advised.
constexpr Count max_capacity_growth = 2;

Values with_rows(Elements m) { return Values().set(quant_matmul::m, m); }

}  // namespace

std::string_view name_of(Remedy::Kind kind) {
    constexpr auto names = std::to_array<std::string_view>({"none", "padding", "split", "bank", "capacity",
                                                            "tuning_config", "weight_layout", "static_graph",
                                                            "prefetch", "static_graph_and_prefetch", "tiling"});
    return names.at(static_cast<std::size_t>(kind));
}

void keep_if_better(std::optional<Remedy>& best, Remedy other) {
    if (other.gain_pct >= min_remedy_gain_pct && (!best || other.gain_pct > best->gain_pct)) best = std::move(other);
}

std::string Remedy::text() const {
    return fmt::format("{}{}{}", action, beyond_error ? "" : "; the gain is within our error",
                       changes_bits ? "; it can change the last bit" : "");
}

RemedyJudge::RemedyJudge(const Platform& platform, const Operator& op, const Values& fields,
                         const TimingOptions& options)
    : platform_(platform),
      op_(op),
      fields_(fields),
      baseline_(op.plan(platform, op.call_from_fields(fields), {}), options) {
    // Experts that shared m evenly keep their rows when the capacity changes.
    if (has_field(grouped_matmul::group_sizes))
        fields_.set(grouped_matmul::group_sizes, baseline_.plan().fields().find(grouped_matmul::group_sizes));
    fields_.set(quant_matmul::m, baseline_.plan().fields().find(quant_matmul::m));
}

bool RemedyJudge::has_field(const Field& field) const {
    return std::ranges::count(op_.fields(), field.name, &Field::name) > 0;
}

SharedPlan RemedyJudge::plan_with(const Values& changes) const {
    Values fields = fields_;
    for (const auto& [name, value] : changes) fields.set(name, value);
    try {
        return op_.plan(platform_, op_.call_from_fields(fields), {});
    } catch (const InputError&) {
        return nullptr;
    }
}

Remedy RemedyJudge::judge(Remedy remedy, const std::vector<SharedPlan>& launches, const TimingOptions& options) const {
    const Plan& original = baseline_.plan();
    const Timing& before = baseline_.timing();
    remedy.caveats = timing_caveats(original, before.traffic);
    std::optional<double> error_us;
    for (const SharedPlan& plan : launches) {
        const Timing timing = simulate_timing(*plan, options);
        remedy.rows.push_back(plan->fields().at(quant_matmul::m));
        remedy.duration_us += timing.total_us();
        remedy.interval = remedy.interval + total_interval_of(*plan, timing);
        remedy.changes_bits = remedy.changes_bits || differ_in_bits(original, *plan);
        for (const std::string& caveat : timing_caveats(*plan, timing.traffic)) add_once(remedy.caveats, caveat);
        if (!error_us) error_us = error_of_difference_us(original, before, *plan, timing);
    }
    remedy.gain_pct = 100 * (1 - remedy.duration_us / before.total_us());
    remedy.beyond_error = before.total_us() - remedy.duration_us > error_us;
    return remedy;
}

void RemedyJudge::try_fields(std::optional<Remedy>& best, Remedy remedy, const Values& changes) const {
    const SharedPlan plan = plan_with(changes);
    if (!plan) return;
    std::vector<std::string> options;
    for (const auto& [name, value] : changes) {
        const bool* flag = std::get_if<bool>(&value);
        options.push_back(flag != nullptr ? fmt::format("--{}={:d}", option_name(name), *flag)
                                          : fmt::format("--{} {}", option_name(name), to_text(value)));
    }
    remedy.replay = fmt::to_string(fmt::join(options, " "));
    keep_if_better(best, judge(std::move(remedy), {plan}, baseline_.options()));
}

Remedy RemedyJudge::padding(Elements m) const {
    return judge({Remedy::Kind::padding, fmt::format("pad to {} rows", m), fmt::format("--m {}", m)},
                 {plan_with(with_rows(m))}, baseline_.options());
}

/// The tilers do well on whole blocks of rows, so a split gives the first launch as many of those as there are.
std::optional<Remedy> RemedyJudge::best_split() const {
    const Elements m = fields_.at(quant_matmul::m);
    std::set<Elements> firsts;
    for (const Elements block : {64, 128, 256, 512, 1024}) {
        if (m > block) firsts.insert(round_down(m - 1, block));
    }
    std::optional<Remedy> best;
    for (const Elements first : firsts) {
        const std::vector parts{plan_with(with_rows(first)), plan_with(with_rows(m - first))};
        if (!parts.front() || !parts.back()) continue;
        keep_if_better(best, judge({Remedy::Kind::split, fmt::format("split into {} + {} rows", first, m - first)},
                                   parts, baseline_.options()));
    }
    return best;
}

SharedPlan RemedyJudge::plan_with_bank_entry(const std::string& entry) const {
    const auto bank = std::make_shared<Bank>();
    bank->add_text(entry, "the new entry");
    Platform with_entry = platform_;
    use_bank(with_entry, bank);
    return op_.plan(with_entry, op_.call_from_fields(fields_), {});
}

Remedy RemedyJudge::bank_entry(const std::string& entry) const {
    return judge({Remedy::Kind::bank, "use the bank's entry"}, {plan_with_bank_entry(entry)}, baseline_.options());
}

Remedy RemedyJudge::tiling(const Candidate& candidate) const {
    return judge({Remedy::Kind::tiling, "build a kernel with the best tiling", "--tile " + candidate.tile},
                 {candidate.plan}, baseline_.options());
}

/// A grouped kernel skips the rows past its list, so only the capacities at which the tiling changes are timed.
std::optional<Remedy> RemedyJudge::best_capacity() const {
    const auto key_at = [&](Elements m) {
        const SharedPlan plan = plan_with(with_rows(m));
        return plan ? tiling_key(*plan) : TilingKey{};
    };
    std::optional<Remedy> best;
    const Shape sizes = fields_.at(grouped_matmul::group_sizes);
    const Elements largest = max_capacity_growth * fields_.at(quant_matmul::m);
    for (Elements m = std::max<Elements>(1, std::reduce(sizes.begin(), sizes.end()));;) {
        try_fields(best, {Remedy::Kind::capacity, fmt::format("give x a capacity of {} rows", m)},
                   with_rows(m).set(grouped_matmul::group_sizes, sizes));
        const TilingKey present = key_at(m);
        if (present == key_at(largest)) break;
        for (Elements same = std::exchange(m, largest); m - same > 1;) {
            const Elements middle = std::midpoint(same, m);
            (key_at(middle) == present ? same : m) = middle;
        }
    }
    return best;
}

std::optional<Remedy> RemedyJudge::best_tuning_config() const {
    std::optional<Remedy> best;
    std::set seen{tiling_key(baseline_.plan())};
    const Elements busiest = std::ranges::max(fields_.at(grouped_matmul::group_sizes));
    for (const Elements rows : Shape{busiest, 1, 16, 32, 48, 64, 96, 128, 256, 384, 512, 1024, 2048, 0}) {
        const Values hint = Values().set(grouped_matmul::tuning_config, Shape{rows});
        const SharedPlan plan = plan_with(hint);
        if (plan && seen.insert(tiling_key(*plan)).second)
            try_fields(best, {Remedy::Kind::tuning_config, fmt::format("pass tuning_config=[{}]", rows)}, hint);
    }
    return best;
}

std::optional<Remedy> RemedyJudge::best_weight_layout() const {
    const Values present = baseline_.plan().fields();
    std::optional<Remedy> best;
    for (const bool transposed : {false, true}) {
        const bool is_present = present.find(quant_matmul::x2_format) == Format::nz &&
                                present.is_on(quant_matmul::transpose_x2) == transposed;
        if (is_present) continue;
        try_fields(best,
                   {Remedy::Kind::weight_layout,
                    fmt::format("store the weight as {} in NZ", transposed ? "(n, k)" : "(k, n)")},
                   Values().set(quant_matmul::x2_format, Format::nz).set(quant_matmul::transpose_x2, transposed));
    }
    return best;
}

std::vector<Remedy> RemedyJudge::surroundings() const {
    const SharedPlan plan = baseline_.own_trial().plan;
    const TimingOptions& present = baseline_.options();
    TimingOptions compiled = present;
    compiled.static_graph = true;
    TimingOptions prefetched = present;
    prefetched.warm_weights = true;
    TimingOptions both = compiled;
    both.warm_weights = true;

    // Only a weight that L2 can hold is worth prefetching.
    const TensorUse* weight = plan->use_of(quant_matmul::x2);
    const bool can_prefetch =
        plan->summary().macs > 0 && !present.warm_weights && weight != nullptr && weight->bytes() <= plan->soc.l2_bytes;
    const bool can_compile = plan->gains_from_static_graph() && !present.static_graph;
    std::vector<Remedy> found;
    const auto add = [&](bool possible, Remedy remedy, const TimingOptions& options) {
        if (possible) remedy = judge(std::move(remedy), {plan}, options);
        if (remedy.gain_pct >= min_remedy_gain_pct) found.push_back(std::move(remedy));
    };
    add(can_compile, {Remedy::Kind::static_graph, "compile a graph for this shape", "--static-graph"}, compiled);
    add(can_prefetch, {Remedy::Kind::prefetch, "prefetch the weight into L2", "--warm-weights"}, prefetched);
    add(found.size() == 2,
        {Remedy::Kind::static_graph_and_prefetch, "compile and prefetch", "--static-graph --warm-weights"}, both);
    return found;
}

std::vector<Remedy> RemedyJudge::callers_remedies() const {
    std::vector<Remedy> found = surroundings();
    const auto add = [&](std::optional<Remedy> remedy) {
        if (remedy) found.push_back(std::move(*remedy));
    };
    const bool is_grouped = !fields_.find(grouped_matmul::group_sizes).value_or(Shape{}).empty();
    if (is_grouped) add(best_capacity());
    if (is_grouped && has_field(grouped_matmul::tuning_config)) add(best_tuning_config());
    if (has_field(quant_matmul::x2_format) && has_field(quant_matmul::transpose_x2)) add(best_weight_layout());
    if (&op_ == &quant_matmul_operator()) add(best_split());
    return found;
}

std::string bank_key(const Plan& matmul) { return bank_entry(dynamic_cast<const MatmulPlan&>(matmul).launched(), {}); }

std::string best_shared_entry(const std::vector<const RemedyJudge*>& matmuls, const std::vector<std::string>& entries) {
    std::string best;
    double most_saved_us = 0;
    for (const std::string& entry : entries) {
        double saved_us = 0;
        const bool slows_none = std::ranges::all_of(matmuls, [&](const RemedyJudge* matmul) {
            const Remedy remedy = matmul->bank_entry(entry);
            saved_us += matmul->baseline().timing().total_us() - remedy.duration_us;
            return remedy.gain_pct >= 0;
        });
        if (slows_none && saved_us > most_saved_us) std::tie(best, most_saved_us) = std::pair{entry, saved_us};
    }
    return best;
}

}  // namespace cubesim
