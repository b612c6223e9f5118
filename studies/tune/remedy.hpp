// Ways to make a call faster on a device, each timed against the call as it is.
#pragma once

#include "kernels/operator.hpp"
#include "studies/tune/trial.hpp"

namespace cubesim {

/// A smaller gain is not worth a user's trouble.
constexpr double min_remedy_gain_pct = 1;

struct Remedy {
    enum class Kind : std::uint8_t {
        none,
        padding,
        split,
        bank,
        capacity,
        tuning_config,
        weight_layout,
        static_graph,
        prefetch,
        static_graph_and_prefetch,
        tiling,
    };

    Kind kind = Kind::none;
    std::string action;          ///< "pad to 336 rows"
    std::string replay;          ///< what to add to `cubesim run`, where one call can show it
    std::vector<Elements> rows;  ///< of each launch that takes the call's place
    double duration_us = 0;      ///< of all those launches, with any conversions of layout
    Interval interval;
    double gain_pct = 0;
    bool beyond_error = false;  ///< the gain is larger than our error for such a difference
    bool changes_bits = false;
    std::vector<std::string> caveats;

    /// The action, and what speaks against it.
    std::string text() const;
};

std::string_view name_of(Remedy::Kind kind);

/// Takes `other` if it is worth the trouble, and faster.
void keep_if_better(std::optional<Remedy>& best, Remedy other);

/// A call as the vendor's library runs it, against which remedies are timed.
class RemedyJudge {
public:
    /// The platform must outlive this. Throws Refusal or InputError.
    RemedyJudge(const Platform& platform, const Operator& op, const Values& fields, const TimingOptions& options);

    const Baseline& baseline() const { return baseline_; }

    /// What a caller controls: the rows, the hint, the weight's layout, compiling and prefetching. Of each kind, the
    /// fastest that is worth the trouble.
    std::vector<Remedy> callers_remedies() const;

    Remedy padding(Elements m) const;
    std::optional<Remedy> best_split() const;
    SharedPlan plan_with_bank_entry(const std::string& entry) const;
    Remedy bank_entry(const std::string& entry) const;
    Remedy tiling(const Candidate& candidate) const;

private:
    std::optional<Remedy> best_capacity() const;
    std::optional<Remedy> best_tuning_config() const;
    std::optional<Remedy> best_weight_layout() const;
    std::vector<Remedy> surroundings() const;

    bool has_field(const Field& field) const;
    /// The vendor's plan with these fields changed, or null if the API refuses that call.
    SharedPlan plan_with(const Values& changes) const;
    /// Each launch starts as the call's own would, so the second of a split reads the weight again.
    Remedy judge(Remedy remedy, const std::vector<SharedPlan>& launches, const TimingOptions& options) const;
    /// Makes `best` the call with these fields changed, if that is legal and faster.
    void try_fields(std::optional<Remedy>& best, Remedy remedy, const Values& changes) const;

    const Platform& platform_;
    const Operator& op_;
    Values fields_;
    Baseline baseline_;
};

/// What an entry of a knowledge bank is looked up by. It holds for a range of m.
std::string bank_key(const Plan& matmul);

/// Of entries for one key, that which saves most on these matmuls together and slows none down. Empty if none helps.
std::string best_shared_entry(const std::vector<const RemedyJudge*>& matmuls, const std::vector<std::string>& entries);

}  // namespace cubesim
