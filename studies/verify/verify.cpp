#include "studies/verify/verify.hpp"

#include <algorithm>

#include "base/numbers/float_environment.hpp"
#include "studies/verify/dump.hpp"

namespace cubesim {
namespace {

constexpr std::size_t mismatches_listed = 5;

Count count_mismatches(const OutputComparison& output) {
    Count count = 0;
    for (Elements index = 0, size = output.ours.size(); index < size; ++index) count += output.differs(index) ? 1 : 0;
    return count;
}

Shape place_of(Elements index, const Shape& shape) {
    Shape place(shape.size());
    for (std::size_t axis = shape.size(); axis-- > 0;) {
        place[axis] = index % shape[axis];
        index /= shape[axis];
    }
    return place;
}

/// The operator's own causes come first, since they say more than a pattern can.
std::optional<Explanation> cause_of(const OutputComparison& output, Count mismatches, const Explainer& explainer) {
    if (auto cause = explainer.explain(output, mismatches)) return cause;
    if (auto cause = explain_as_repacked(output, mismatches)) return cause;
    if (auto cause = explain_as_unwritten(output)) return cause;
    return explain_by_columns(output);
}

/// `other_right_result` may be empty. It stands in for ours only if the dump is nearer to it.
OutputVerdict judge_output(const OutputComparison& output, const Tensor& other_right_result,
                           const Explainer& explainer) {
    const OutputComparison other{output.slot, other_right_result, output.dump, output.tolerance};
    const bool is_nearer = other_right_result && count_mismatches(other) < count_mismatches(output);
    const OutputComparison& nearest = is_nearer ? other : output;
    OutputVerdict verdict{.slot = output.slot,
                          .dtype = output.ours.dtype,
                          .elements = output.ours.size(),
                          .map = MismatchMap::over(output.ours)};
    for (Elements index = 0; index < verdict.elements; ++index) {
        if (!nearest.differs(index)) {
            verdict.accepted += is_nearer && output.differs(index) ? 1 : 0;
            continue;
        }
        ++verdict.mismatches;
        verdict.map.add(index);
        if (verdict.first_mismatches.size() == mismatches_listed) continue;
        verdict.first_mismatches.push_back({place_of(index, output.ours.shape), nearest.ours.bits(index),
                                            output.dump.bits(index), explainer.path(output.slot, index)});
    }
    if (verdict.mismatches > 0) verdict.cause = cause_of(nearest, verdict.mismatches, explainer);
    return verdict;
}

}  // namespace

const OutputVerdict& Verification::first_to_differ() const {
    const auto differing =
        std::ranges::find_if(outputs, [](const OutputVerdict& output) { return output.mismatches > 0; });
    return differing == outputs.end() ? outputs.front() : *differing;
}

Verification verify(const LoadedPlan& call, const Tensors& ours, const Tensors& dumps, const VerifyOptions& options) {
    const DefaultFloatEnvironment environment;
    if (options.ulp && *options.ulp < 0) throw InputError("ulp must be 0 or more, not {}", *options.ulp);
    const Tensor& first_output = ours.begin()->second;
    Verification result{.plan = call.plan,
                        .warnings = call.warnings(),
                        .ulp = options.ulp,
                        .findings = output_findings(call, first_output)};

    std::vector<OutputComparison> outputs;
    for (const TensorUse& use : call.plan->uses) {
        if (!use.slot.is_output()) continue;
        if (dumps.contains(use.slot)) {
            outputs.push_back({use.slot.name, ours[use.slot], dumps[use.slot], options.ulp});
        } else {
            result.warnings.push_back(fmt::format("{} is not compared: give its dump with --{}", use.slot.name,
                                                  option_name(dump_name(use.slot))));
        }
    }
    if (outputs.empty()) throw InputError("give the device's output with --expected FILE");

    Tensors on_device = call.inputs;
    call.plan->convert_inputs_to_nz(on_device);
    const std::unique_ptr<Explainer> explainer = call.plan->explainer(on_device, options.values);
    const bool differs = std::ranges::any_of(outputs, [](const auto& output) { return count_mismatches(output) > 0; });
    const Leeway leeway = differs ? explainer->leeway(outputs) : Leeway{};
    for (const OutputComparison& output : outputs) {
        result.distances.add(output.ours, output.dump);
        result.outputs.push_back(judge_output(output, leeway.outputs[output.slot], *explainer));
        if (result.outputs.back().accepted > 0) result.leeway = leeway.reason;
    }
    if (const Tensor documented = explainer->documented_output()) {
        result.from_formula = UlpHistogram{};
        result.from_formula->add(first_output, documented);
    }
    return result;
}

}  // namespace cubesim
