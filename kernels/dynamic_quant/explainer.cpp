#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "kernels/dynamic_quant/dynamic_plan.hpp"
#include "kernels/toolkit/quantizer/formula.hpp"

namespace cubesim::dynamic_quant {
namespace {

using quantizer::integer_bits;
using quantizer::neighbours_of;

/// Accepts a row that the device's vector divide may have given, and names the usual causes of other differences.
class RowExplainer final : public Explainer {
public:
    RowExplainer(const Setup& setup, const Tensors& inputs) : setup_(setup), x_(inputs[x]), smooth_(inputs[smooth]) {
        for (Elements row = 0; row < setup.rows; ++row) peaks_.push_back(peak_of(row, setup.blind_columns()));
    }

    /// A row is accepted if it matches as a whole, scale included, with the multiplier one ULP up or down.
    Leeway leeway(const std::vector<OutputComparison>& outputs) const override {
        if (!setup_.divides_on_vector_unit()) return {};
        Leeway leeway{
            .reason =
                "their rows match as a whole with their multiplier moved by one ULP, as the device's vector divide "
                "sometimes gives it"};
        for (const OutputComparison& output : outputs) leeway.outputs.set(output.slot, quantizer::copy_of(output.ours));
        for (Elements row = 0; row < setup_.rows; ++row) {
            for (const float multiplier : neighbours_of(multiplier_of(row))) {
                const auto matches = [&](const OutputComparison& output) {
                    return for_row(output, row, multiplier,
                                   [&](Elements index, std::uint64_t bits) { return output.agrees(index, bits); });
                };
                if (!std::ranges::all_of(outputs, matches)) continue;
                for (const OutputComparison& output : outputs) {
                    const Tensor& accepted = leeway.outputs[output.slot];
                    for_row(output, row, multiplier, [&](Elements index, std::uint64_t bits) {
                        store_bits(accepted.dtype, accepted.bytes.data(), index, bits);
                        return true;
                    });
                }
                break;
            }
        }
        return leeway;
    }

    std::optional<Explanation> explain(const OutputComparison& output, Count mismatches) const override {
        BestExplanation best(output, mismatches);
        if (output.slot == out.name) {
            suspect_values(best, output);
        } else {
            suspect_scales(best, output);
        }
        return best.found();
    }

    std::vector<Intermediate> path(std::string_view slot, Elements index) const override {
        const Elements row = slot == out.name ? index / setup_.columns : index;
        std::vector<Intermediate> steps{{"peak of the row", peaks_[row]},
                                        {fmt::format("{} / peak", setup_.peak_value()), multiplier_of(row)}};
        if (slot != out.name) return steps;
        steps.push_back({setup_.smoothed ? "x times its smooth scale" : "x", value_at(index)});
        steps.push_back(
            {"their product", is_310p() ? product_in_float16(index) : value_at(index) * multiplier_of(row)});
        return steps;
    }

private:
    bool is_310p() const { return setup_.family == Family::atlas_310p; }
    float multiplier_of(Elements row) const { return setup_.peak_value() / peaks_[row]; }

    float value_at(Elements index) const {
        return x_.as_float(index) * (setup_.smoothed ? smooth_.as_float(index % setup_.columns) : 1);
    }

    float peak_of(Elements row, Span left_out) const {
        float peak = 0;
        for (Elements column = 0; column < setup_.columns && !std::isnan(peak); ++column) {
            const float magnitude = std::fabs(value_at(row * setup_.columns + column));
            if (column < left_out.first || column >= left_out.end()) peak = peak > magnitude ? peak : magnitude;
        }
        return peak;
    }

    float product_in_float16(Elements index) const {
        const auto rounded = [](float value) { return Float16::widen(Float16::round(value, OverflowMode::saturate)); };
        return rounded(value_at(index) * rounded(multiplier_of(index / setup_.columns)));
    }

    /// Shows `visit` each element that a row has in an output, as this multiplier makes it, until it returns false.
    template <class Visit>
    bool for_row(const OutputComparison& output, Elements row, float multiplier, Visit visit) const {
        if (output.slot == out_scale.name) {
            const bool moves = setup_.scalar_scale && std::isfinite(1 / multiplier);
            return visit(row, moves ? std::bit_cast<std::uint32_t>(1 / multiplier) : output.ours.bits(row));
        }
        for (Elements index = row * setup_.columns; index < (row + 1) * setup_.columns; ++index) {
            if (!visit(index, integer_bits(std::rint(value_at(index) * multiplier), setup_.y.dtype))) return false;
        }
        return true;
    }

    void suspect_values(BestExplanation& best, const OutputComparison& output) const {
        const auto suspect = [&](std::string_view name, std::string_view text, const auto& value) {
            best.consider(name, text, [&](Elements index) {
                return output.agrees(index, integer_bits(value(index, index / setup_.columns), setup_.y.dtype));
            });
        };
        suspect("divided",
                "the dump is round(x / scale), as the API page has it, but the kernel multiplies by 127 / peak",
                [&](Elements index, Elements row) {
                    return std::rint(value_at(index) / (peaks_[row] / setup_.peak_value()));
                });
        if (is_310p()) {
            suspect("other_chip", "the dump has the arithmetic of A2 and A3, in float32: check --soc",
                    [&](Elements index, Elements row) { return std::rint(value_at(index) * multiplier_of(row)); });
        } else {
            suspect("other_chip", "the dump has the arithmetic of the 310P, in float16: check --soc",
                    [&](Elements index, Elements /*row*/) { return std::round(product_in_float16(index)); });
        }
        if (setup_.blind_columns().size == 0) return;
        const std::vector<float> peaks = whole_peaks();
        suspect("no_blind_spot", sees_all_columns, [&](Elements index, Elements row) {
            return std::rint(value_at(index) * (setup_.peak_value() / peaks[row]));
        });
    }

    void suspect_scales(BestExplanation& best, const OutputComparison& output) const {
        const auto suspect = [&](std::string_view name, std::string_view text, const auto& scale) {
            best.consider(name, text,
                          [&](Elements row) { return output.agrees(row, std::bit_cast<std::uint32_t>(scale(row))); });
        };
        suspect("divided", "the dump is peak / 127, as the API page has it, which is not how the kernel rounds",
                [&](Elements row) { return peaks_[row] / setup_.peak_value(); });
        if (!is_310p() && !setup_.scalar_scale) {
            best.consider(
                "cann8", "the dump is 1 / (127 / peak), as CANN 8 makes it: give --cann8-quantizer", [&](Elements row) {
                    const auto fits = [&](float multiplier) { return output.dump.as_float(row) == 1 / multiplier; };
                    return fits(multiplier_of(row)) || std::ranges::any_of(neighbours_of(multiplier_of(row)), fits);
                });
        }
        if (setup_.blind_columns().size == 0) return;
        const std::vector<float> peaks = whole_peaks();
        suspect("no_blind_spot", sees_all_columns,
                [&](Elements row) { return 1 / (setup_.peak_value() / peaks[row]); });
    }

    std::vector<float> whole_peaks() const {
        std::vector<float> peaks(setup_.rows);
        for (Elements row = 0; row < setup_.rows; ++row) peaks[row] = peak_of(row, {});
        return peaks;
    }

    static constexpr std::string_view sees_all_columns = "the dump's peaks count every column: give --no-blind-spot";

    Setup setup_;
    Tensor x_;
    Tensor smooth_;
    std::vector<float> peaks_;
};

}  // namespace

std::unique_ptr<Explainer> DynamicPlan::explainer(const Tensors& inputs, const ValueOptions& /*options*/) const {
    return std::make_unique<RowExplainer>(setup_, inputs);
}

}  // namespace cubesim::dynamic_quant
