#include <algorithm>
#include <sstream>

#include "base/text.hpp"
#include "kernels/toolkit/quantizer/tolerant_explainer.hpp"
#include "studies/probe/cases.hpp"
#include "studies/run/planning.hpp"
#include "studies/verify/dump.hpp"

namespace cubesim {
namespace {

void judge_bits(CaseVerdict& verdict, const Tensor& ours, const Tensor& device) {
    Count differing = 0;
    for (Elements index = ours.size() - 1; index >= 0; --index) {
        if (ours.bits(index) == device.bits(index)) continue;
        verdict.detail = fmt::format("{} of {} outputs differ; at {} the device wrote {:#x} and we {:#x}", ++differing,
                                     ours.size(), index, device.bits(index), ours.bits(index));
    }
    verdict.held = differing == 0;
}

void judge_divisions(CaseVerdict& verdict, const Tensor& ours, const Tensor& device) {
    if (ours.size() != 2 * tabled_peaks) throw InputError("{} is not a table of divisions", verdict.name);
    const auto error_at = [&](Elements index) {
        return static_cast<int>(value_of(device.dtype, device.bits(index)) - value_of(ours.dtype, ours.bits(index)));
    };
    std::vector<CaseVerdict::Division> inexact;
    int largest = 0;
    Count changing = 0;
    for (Elements index = 0; index < tabled_peaks; ++index) {
        const int error = error_at(index);
        if (error != 0) inexact.push_back({tabled_peak(index), error});
        largest = std::max(largest, std::abs(error));
        changing += error != error_at(tabled_peaks + index) ? 1 : 0;
    }
    verdict.held = largest <= 1 && changing == 0;
    verdict.detail = fmt::format("{} of {} quotients are inexact, by at most {} ULP, and {} change with the exponents",
                                 inexact.size(), tabled_peaks, largest, changing);
    verdict.inexact_divisions = std::move(inexact);
}

/// The outputs are float32 values, or integers that count their ULPs.
void judge_ulps(CaseVerdict& verdict, const Tensor& ours, const Tensor& device, const quantizer::Allowance& allowed) {
    Count differing = 0;
    std::int64_t largest = 0;
    for (Elements index = 0; index < ours.size(); ++index) {
        const std::int64_t distance = ulp_distance(ours.dtype, ours.bits(index), device.bits(index));
        differing += distance > 0 ? 1 : 0;
        largest = std::max(largest, distance);
    }
    verdict.held = largest <= allowed.ulps;
    verdict.detail = fmt::format("{} results differ from ours, by at most {} ULP of the {} allowed", differing, largest,
                                 allowed.ulps);
}

void judge_silu(CaseVerdict& verdict, const Tensor& ours, const Tensor& device) {
    judge_ulps(verdict, ours, device, quantizer::Allowance{VectorOpcode::exp, VectorOpcode::div});
}

void judge_norm(CaseVerdict& verdict, const Tensor& ours, const Tensor& device) {
    judge_ulps(verdict, ours, device, quantizer::Allowance{VectorOpcode::sqrt, VectorOpcode::div});
}

struct KindOfCase {
    std::string_view name;
    Fields fixed;
    std::vector<std::string_view> sizes;  ///< the options that the line gives, in its order
    void (*judge)(CaseVerdict& verdict, const Tensor& ours, const Tensor& device);
    std::string_view output = "out";  ///< empty if no operator is modelled, and the kit holds what we assume
};

std::vector<KindOfCase> kinds_of_case() {
    return {
        {probe_kind::matmul,
         {},
         {"m", "k", "n", "transpose_x2", "x2_scale_dtype", "per_token", "bias_dtype", "out_dtype"},
         judge_bits},
        {probe_kind::dynamic_quant, {{"op", "dynamic_quant"}}, {"m", "k", "x_dtype"}, judge_bits},
        {probe_kind::divisions, {{"op", "static_quant"}, {"div_mode", "1"}}, {"m", "k", "x_dtype"}, judge_divisions},
        {probe_kind::swiglu, {{"op", "dequant_swiglu"}}, {"m", "k", "x_dtype"}, judge_silu, "out_scale"},
        {probe_kind::norm, {{"op", "add_rms_norm_quant"}, {"has_beta", "1"}}, {"m", "k", "x_dtype"}, judge_norm},
        {probe_kind::float_matmul, {}, {"m", "k", "x_dtype"}, judge_bits, ""},
    };
}

LoadedPlan stored_call(const std::filesystem::path& inputs, std::string_view name, const Request& request) {
    ByName<std::filesystem::path> files;
    const SharedPlan plan = make_plan(request);
    for (const TensorUse& use : plan->uses) {
        if (use.slot.is_output()) continue;
        files.set(fmt::format("{}{}", use.slot.name, use.format == Format::nz ? "_nz" : ""),
                  inputs / fmt::format("{}.{}.bin", name, use.slot.name));
    }
    return load_plan(request, read_inputs(files, request));
}

}  // namespace

std::optional<CaseVerdict> judge_case(const std::filesystem::path& folder, const std::string& line, Request request) {
    std::istringstream words(line);
    const auto next_word = [&] {
        std::string word;
        words >> word;
        return word;
    };
    const std::vector<KindOfCase> kinds = kinds_of_case();
    const auto kind = std::ranges::find(kinds, next_word(), &KindOfCase::name);
    if (kind == kinds.end()) return std::nullopt;

    CaseVerdict verdict{next_word()};
    for (const auto& [option, value] : kind->fixed) set_field(request, option, value);
    for (const std::string_view option : kind->sizes) set_field(request, option, next_word());
    std::string rest;
    std::getline(words, rest);
    verdict.assumption = trimmed(rest);

    const std::filesystem::path result = folder / "results" / (verdict.name + ".bin");
    if (!std::filesystem::exists(result)) {
        verdict.lacks_operator = std::filesystem::exists(folder / "results" / (verdict.name + ".absent"));
        if (verdict.lacks_operator) verdict.detail = "the library that the kit was built with lacks its operator";
    } else if (kind->output.empty()) {
        const TensorUse product{.shape = {fractal_rows, fractal_rows}, .dtype = DType::bfloat16};
        kind->judge(verdict, read_dump(product, folder / "inputs" / (verdict.name + ".assumed.bin")),
                    read_dump(product, result));
    } else {
        const LoadedPlan call = stored_call(folder / "inputs", verdict.name, request);
        kind->judge(verdict, call.compute(request.values)[kind->output],
                    read_dump(*call.plan->use_of(kind->output), result));
    }
    return verdict;
}

void to_json(Json& json, const CaseVerdict& verdict) {
    json = {{"case", verdict.name},
            {"point", verdict.name.substr(0, verdict.name.find('-'))},
            {"assumption", verdict.assumption},
            {"verdict", verdict.lacks_operator ? "not modelled" : "not run"}};
    if (verdict.held) json["verdict"] = *verdict.held ? "held" : "failed";
    if (!verdict.detail.empty()) json["detail"] = verdict.detail;
    if (!verdict.inexact_divisions) return;
    json["divisions"] = Json::array();
    for (const auto& [peak, ulps] : *verdict.inexact_divisions)
        json["divisions"].push_back({{"peak", peak}, {"ulps", ulps}});
}

}  // namespace cubesim
