// What an operator can say when a device's dump differs from its result. `verify` makes the comparison itself.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/numbers/ulp.hpp"
#include "kernels/call.hpp"

namespace cubesim {

/// One output beside a device's dump of it, which has the same shape and type.
struct OutputComparison {
    std::string_view slot;
    Tensor ours;
    Tensor dump;
    std::optional<std::int64_t> tolerance;  ///< in ULPs; without one, bit for bit

    /// Whether the dump has this value there.
    bool agrees(Elements index, std::uint64_t bits) const {
        if (bits == dump.bits(index)) return true;
        return tolerance &&
               ulp_distance(dump.dtype, bits, dump.bits(index)) <= std::min(*tolerance, ulps_to_infinity - 1);
    }
    bool differs(Elements index) const { return !agrees(index, ours.bits(index)); }
};

/// Another result that a device may rightly give, where its bits are not known exactly or not defined at all.
struct Leeway {
    Tensors outputs;     ///< by slot; an output that is missing has no other right value
    std::string reason;  ///< completes "N outputs differ from ours, and are accepted because ..."
};

struct Explanation {
    std::string name;
    std::string text;
    Count unexplained = 0;  ///< outputs that still differ, of which a few are allowed
};

/// A value on the way to an output element.
struct Intermediate {
    std::string what;
    double value = 0;
};

/// Plan::explainer() makes one for a call's inputs. An operator overrides what it knows; by default it knows nothing.
class Explainer {
public:
    virtual ~Explainer() = default;

    /// The right result that is nearest to the dumps. It is asked for only if one of them differs from ours.
    virtual Leeway leeway(const std::vector<OutputComparison>& /*outputs*/) const { return {}; }

    /// The cause of the differences that remain in one output.
    virtual std::optional<Explanation> explain(const OutputComparison& /*output*/, Count /*mismatches*/) const {
        return std::nullopt;
    }

    /// How one of our elements came about, rounding by rounding.
    virtual std::vector<Intermediate> path(std::string_view /*slot*/, Elements /*index*/) const { return {}; }

    /// The first output as the API page's formula gives it, rounded once; empty if there is no such formula.
    virtual Tensor documented_output() const { return {}; }
};

/// Keeps the suspected cause that leaves the fewest elements of a dump unexplained, if that is at most one in twenty
/// of its mismatches.
class BestExplanation {
public:
    BestExplanation(const OutputComparison& output, Count mismatches)
        : elements_(output.dump.size()), allowed_(mismatches / 20) {}

    /// `fits` says whether the suspect accounts for the dump's value at an index.
    template <class Fits>
    void consider(std::string_view name, std::string_view text, const Fits& fits) {
        const Count limit = best_ ? best_->unexplained - 1 : allowed_;
        Count unexplained = 0;
        for (Elements index = 0; index < elements_ && unexplained <= limit; ++index) unexplained += fits(index) ? 0 : 1;
        if (unexplained <= limit) best_ = {std::string(name), std::string(text), unexplained};
    }

    bool is_complete() const { return best_ && best_->unexplained == 0; }
    bool has_many_mismatches() const { return allowed_ > 0; }
    const std::optional<Explanation>& found() const { return best_; }

private:
    Elements elements_;
    Count allowed_;
    std::optional<Explanation> best_;
};

}  // namespace cubesim
