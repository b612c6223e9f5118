#include "studies/audit/audit.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/numbers/float_environment.hpp"
#include "studies/audit/checks.hpp"

namespace cubesim {
namespace {

namespace fs = std::filesystem;

/// The checks that need the configuration are passed over without one, and the others still run.
std::optional<ModelConfig> model_if_known(const StoredJson& config, AuditFindings& findings) {
    try {
        if (config.is_null()) throw InputError("it is missing");
        return parse_model_config(config);
    } catch (const InputError& error) {
        findings.warn("not_checked", "config.json", "the tensors and heads are not checked against it: {}",
                      error.what());
        return std::nullopt;
    }
}

/// model_if_known() reports a key that cannot be read.
DraftLayers drafts_if_known(const StoredJson& config) {
    try {
        return drafts_in_config(config);
    } catch (const InputError&) {
        return {};
    }
}

/// msmodelslim writes deq_scale as int64 for every model that is not bfloat16.
std::optional<DType> dtype_of_checkpoint(const StoredJson& config, const WeightFiles& weights) {
    if (const std::optional<DType> stated = dtype_in_config(config)) return stated;
    const bool has_words = std::ranges::any_of(weights.tensors, [](const StoredTensor& tensor) {
        return tensor.dtype == DType::int64 && tensor.name.ends_with(".deq_scale");
    });
    return has_words ? std::optional(DType::float16) : std::nullopt;
}

class LinearsSummary {
public:
    void add(const StoredLinear& linear, const std::vector<float>& weight_scales) {
        const std::string name = parse_linear_name(linear.name).local;
        AuditedLinears& row =
            rows_.try_emplace({name, linear.scheme.name}, AuditedLinears{name, linear.scheme.name}).first->second;
        ++row.count;
        if (weight_scales.empty()) return;
        const auto [minimum, largest] = std::ranges::minmax(weight_scales);
        row.min_weight_scale =
            row.largest_weight_scale == 0 ? minimum : std::min<double>(row.min_weight_scale, minimum);
        row.largest_weight_scale = std::max<double>(row.largest_weight_scale, largest);
    }

    std::vector<AuditedLinears> rows() const {
        std::vector<AuditedLinears> rows;
        rows.reserve(rows_.size());
        for (const auto& [key, row] : rows_) rows.push_back(row);
        return rows;
    }

private:
    std::map<std::pair<std::string, std::string>, AuditedLinears> rows_;
};

std::vector<AuditedLinears> check_linears(const AuditSubject& subject, AuditFindings& findings) {
    LinearsSummary summary;
    for (double done = 0; const StoredLinear& linear : subject.linears) {
        check_interrupt();
        const bool can_be_read = check_tensors(subject, linear, findings) && linear.scheme.is_quantized();
        summary.add(linear, can_be_read ? check_values(subject, linear, findings) : std::vector<float>{});
        if (subject.options.progress) subject.options.progress(++done / subject.linears.size());
    }
    return summary.rows();
}

std::vector<TensorsOfUse> count_uses(const AuditSubject& subject) {
    std::vector<TensorsOfUse> counts;
    for (auto use = subject.uses.begin(); const StoredTensor& tensor : subject.weights.tensors) {
        auto same = std::ranges::lower_bound(counts, *use, {}, &TensorsOfUse::use);
        if (same == counts.end() || same->use != *use) same = counts.insert(same, {*use, 0, tensor.name});
        ++same->count;
        ++use;
    }
    return counts;
}

}  // namespace

std::string_view name_of(StoredUse use) {
    constexpr std::array<std::string_view, 7> names{"loaded",      "norm_bias", "kv_cache", "encoder",
                                                    "speculative", "skipped",   "unchecked"};
    return names.at(static_cast<std::size_t>(use));
}

const StoredLinear* AuditSubject::linear_named(std::string_view name) const {
    const auto found = std::ranges::lower_bound(linears, name, {}, &StoredLinear::name);
    return found != linears.end() && found->name == name ? &*found : nullptr;
}

AuditSubject read_subject(const fs::path& folder, const Platform& platform, const AuditOptions& options,
                          AuditFindings& findings) {
    require_valid_sizes(options.parallel);
    std::error_code absent;
    if (!fs::is_directory(folder, absent))
        throw InputError("{}: it is no folder; give the one that holds config.json and the weights", folder.string());

    const fs::path config_file = folder / "config.json";
    const StoredJson config = fs::exists(config_file, absent) ? read_json_object(config_file) : StoredJson();
    AuditSubject subject{folder,
                         platform,
                         options,
                         read_description(folder, config, config_file),
                         read_weight_files(folder),
                         model_if_known(config, findings),
                         drafts_if_known(config),
                         is_multimodal(config)};
    subject.serving = {serving_dtype(options.dtype, dtype_of_checkpoint(config, subject.weights), platform.soc),
                       subject.description.format, options.nd_weights};
    subject.serving.swiglu_limit = naming_the_file(config_file, [&] { return swiglu_limit_in(config); });
    subject.linears = find_linears(subject.weights, subject.description);
    return subject;
}

Audit run_checks(AuditSubject& subject, AuditFindings& findings) {
    const DefaultFloatEnvironment environment;
    const AuditOptions& options = subject.options;
    Audit result{.folder = subject.folder.string(),
                 .soc = subject.platform.soc.name,
                 .dtype = subject.serving.dtype,
                 .parallel = options.parallel,
                 .format = subject.description.format,
                 .files = std::ssize(subject.weights.files),
                 .tensors = std::ssize(subject.weights.tensors),
                 .weights_read = options.reads_weights};
    for (const StoredTensor& tensor : subject.weights.tensors) result.bytes += tensor.size;
    if (const std::string_view refusal = refusal_of_format(result.format, subject.platform.soc); !refusal.empty())
        findings.error("description", "config.json", "{}", refusal);
    if (subject.weights.ranks.empty()) {
        check_contents(subject, findings);
        subject.uses = account_for_tensors(subject, findings);
        result.linears = check_linears(subject, findings);
        check_projections(subject, findings);
    } else {
        check_sharded_state(subject, findings);
        subject.uses.assign(subject.weights.tensors.size(), StoredUse::unchecked);
    }
    result.uses = count_uses(subject);
    result.findings = findings.kept();
    result.error_count = findings.count(Severity::error);
    result.warning_count = findings.count(Severity::warning);
    return result;
}

Audit audit(const fs::path& folder, const Platform& platform, const AuditOptions& options) {
    AuditFindings findings;
    AuditSubject subject = read_subject(folder, platform, options, findings);
    return run_checks(subject, findings);
}

Json audit_document(const Audit& audit) {
    Json findings = Json::array();
    for (const auto& [severity, check, tensor, message] : audit.findings)
        findings.push_back(
            {{"severity", name_of(severity)}, {"check", check}, {"tensor", tensor}, {"message", message}});
    Json linears = Json::array();
    for (const auto& [name, scheme, count, minimum, largest] : audit.linears) {
        linears.push_back({{"name", name},
                           {"scheme", scheme},
                           {"count", count},
                           {"weight_scale", largest > 0 ? Json::array({minimum, largest}) : Json()}});
    }
    Json uses = Json::array();
    for (const auto& [use, count, first] : audit.uses)
        uses.push_back({{"use", name_of(use)}, {"count", count}, {"first", first}});
    Json document = new_document("audit");
    document.update({{"folder", audit.folder},
                     {"soc", audit.soc},
                     {"dtype", name_of(audit.dtype)},
                     {"tp", audit.parallel.tp},
                     {"dp", audit.parallel.dp},
                     {"ep", audit.parallel.ep()},
                     {"format", name_of(audit.format)},
                     {"files", audit.files},
                     {"tensors", audit.tensors},
                     {"bytes", audit.bytes},
                     {"weights_read", audit.weights_read},
                     {"error_count", audit.error_count},
                     {"warning_count", audit.warning_count},
                     {"findings", findings},
                     {"uses", uses},
                     {"linears", linears}});
    return document;
}

}  // namespace cubesim
