#include "kernels/toolkit/quantizer/swiglu_explainer.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "base/numbers/elementary.hpp"
#include "kernels/toolkit/quantizer/arguments.hpp"
#include "kernels/toolkit/quantizer/swiglu_steps.hpp"
#include "kernels/toolkit/quantizer/tolerant_explainer.hpp"

namespace cubesim::quantizer {
namespace {

using Ending = SwigluFormula::Ending;

/// Evaluates a formula, and keeps the last row that it was asked about.
class SwigluRows {
public:
    explicit SwigluRows(SwigluFormula formula) : formula(std::move(formula)), activations_(this->formula.width) {}

    float activation(Elements index) {
        load(index / formula.width);
        return activations_[index % formula.width];
    }
    float scale(Elements row) {
        load(row);
        return formula.ending == Ending::divides ? peak_ * (1 / int8_peak) : peak_ / int8_peak;
    }
    float scaled(Elements index) {
        const float by = scale(index / formula.width);
        return formula.ending == Ending::divides ? activation(index) / by : activation(index) * (1 / by);
    }

    const SwigluFormula formula;

private:
    void load(Elements row) {
        if (std::exchange(row_, row) == row) return;
        peak_ = 0;
        for (Elements column = 0; column < formula.width; ++column) {
            float gate = formula.value(row, column);
            float up = formula.value(row, formula.width + column);
            if (formula.limit > 0) {
                gate = std::min(gate, formula.limit);
                up = std::clamp(up, -formula.limit, formula.limit);
            }
            if (formula.up_bias) up += *formula.up_bias;
            const auto power = static_cast<float>(exp_in_double(gate * -formula.alpha));
            float& result = activations_[column] = up * (gate / (power + 1));
            if (formula.smooth) result *= formula.smooth(row, column);
            peak_ = row_of(VectorOpcode::max).on_floats(peak_, std::fabs(result));
        }
    }

    Elements row_ = -1;
    std::vector<float> activations_;
    float peak_ = 0;
};

class SwigluExplainer final : public TolerantExplainer {
public:
    explicit SwigluExplainer(SwigluFormula formula)
        : TolerantExplainer(Allowance{VectorOpcode::exp, VectorOpcode::div}, formula.rows, formula.width),
          rows_(std::move(formula)) {}

    std::optional<Explanation> explain(const OutputComparison& output, Count mismatches) const override {
        BestExplanation best(output, mismatches);
        const SwigluFormula& ours = rows_.formula;
        const auto suspect = [&](std::string_view name, std::string_view text, const auto& change) {
            SwigluFormula changed = ours;
            change(changed);
            SwigluRows rows(std::move(changed));
            best.consider(name, text, [&](Elements index) { return fits(output, index, rows); });
        };
        suspect("halves_swapped", "the dump takes the gate from the second half of a row, as activate_left=False does",
                [&](SwigluFormula& formula) {
                    formula.value = [&](Elements row, Elements column) {
                        return ours.value(row, (column + columns_) % (2 * columns_));
                    };
                });
        suspect("interleaved", "the dump takes gate and up from alternate columns, as CANN's swiglu_mode 1 does",
                [&](SwigluFormula& formula) {
                    formula.value = [&](Elements row, Elements column) {
                        return ours.value(row, 2 * (column % columns_) + column / columns_);
                    };
                });
        if (ours.limit > 0)
            suspect("no_limit", "the dump has no limit: leave --swiglu-limit out",
                    [](SwigluFormula& formula) { formula.limit = 0; });
        if (ours.ending == Ending::through_float16) {
            suspect("rounded_once", "the dump is rounded once, as by DequantSwigluQuant, and not through float16",
                    [](SwigluFormula& formula) { formula.ending = Ending::multiplies; });
        } else {
            suspect("rounded_twice", "the dump is rounded through float16, as by GroupedMatmulSwigluQuant",
                    [](SwigluFormula& formula) { formula.ending = Ending::through_float16; });
        }
        for (const SwigluFormula::Suspect& each : ours.suspects) {
            if (!best.is_complete())
                suspect(each.name, each.text, [&](SwigluFormula& formula) { formula.value = each.value; });
        }
        return best.found();
    }

    std::vector<Intermediate> path(std::string_view slot, Elements index) const override {
        const Elements row = slot == out.name ? index / columns_ : index;
        if (row >= written_rows_) return {};
        if (slot != out.name) return {{"scale of the row", rows_.scale(row)}};
        return {{"gate", rows_.formula.value(row, index % columns_)},
                {"up", rows_.formula.value(row, columns_ + index % columns_)},
                {"activation", rows_.activation(index)},
                {"scale of the row", rows_.scale(row)},
                {"scaled", rows_.scaled(index)}};
    }

private:
    bool accepts(const OutputComparison& output, Elements index) const override { return fits(output, index, rows_); }

    bool fits(const OutputComparison& output, Elements index, SwigluRows& rows) const {
        if (output.slot != out.name) return index >= written_rows_ || is_near_scale(output, index, rows.scale(index));
        return index >= written_rows_ * columns_ ||
               gives(output, index, rows.scaled(index), rows.formula.ending == Ending::through_float16);
    }

    mutable SwigluRows rows_;
};

}  // namespace

std::unique_ptr<Explainer> swiglu_explainer(SwigluFormula formula) {
    return std::make_unique<SwigluExplainer>(std::move(formula));
}

}  // namespace cubesim::quantizer
