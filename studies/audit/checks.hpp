// What the audit's checks look at, and the checks themselves.
#pragma once

#include "studies/audit/audit.hpp"
#include "studies/checkpoint/layer_name.hpp"
#include "studies/checkpoint/weight_files.hpp"

namespace cubesim {

/// A linear layer of the checkpoint.
struct StoredLinear {
    std::string_view name;
    const StoredTensor* weight = nullptr;  ///< null if only its scales are there
    Scheme scheme;                         ///< as described, or else as its tensors show

    std::string tensor_name(std::string_view suffix) const { return fmt::format("{}.{}", name, suffix); }
    bool is_matrix() const { return weight != nullptr && weight->shape.size() == 2; }
    Elements n() const { return weight->shape[0] * (scheme.packs_rows ? 2 : 1); }
    Elements k() const { return weight->shape[1]; }

    /// The columns of W4A8's scale_bias.
    Count assist_columns() const { return name.ends_with("down_proj") || name.ends_with(".w2") ? assist_parts : 1; }
};

/// The layers that the loader makes into one projection. Routed experts are represented by the first.
struct StoredProjection {
    FusedLinears fused;
    std::vector<const StoredLinear*> parts;
    Count experts = 0;             ///< in its decoder layer
    bool in_fused_expert = false;  ///< see fuses_shared_expert()
};

struct AuditSubject {
    std::filesystem::path folder;
    const Platform& platform;
    const AuditOptions& options;
    CheckpointDescription description;
    WeightFiles weights;
    std::optional<ModelConfig> model;  ///< none if config.json is missing or of a family that is not modelled
    DraftLayers drafts;
    bool multimodal = false;
    Serving serving;
    std::vector<StoredLinear> linears;  ///< by name
    std::vector<StoredUse> uses;        ///< of each tensor, once they are accounted for

    /// Null if there is none.
    const StoredLinear* linear_named(std::string_view name) const;

    /// Whether the tensor is there, and the loader does not skip it.
    bool loads(std::string_view tensor) const {
        const StoredTensor* stored = weights.find(tensor);
        return stored != nullptr && uses[stored - weights.tensors.data()] != StoredUse::skipped;
    }

    /// What a speculative layer lacks does not stop the model from being served without it.
    Severity severity_for(std::string_view tensor) const {
        return drafts.hold(tensor) ? Severity::warning : Severity::error;
    }

    const StoredTensor* find(const StoredLinear& linear, std::string_view suffix) const {
        return weights.find(linear.tensor_name(suffix));
    }
};

/// The two halves of audit().
AuditSubject read_subject(const std::filesystem::path& folder, const Platform& platform, const AuditOptions& options,
                          AuditFindings& findings);
Audit run_checks(AuditSubject& subject, AuditFindings& findings);

/// The parts of a name in a decoder's layer or an encoder's block.
LayerName parse_linear_name(std::string_view linear);

std::vector<StoredProjection> find_projections(const AuditSubject& subject);

/// As one rank holds it. Throws InputError if a size does not divide.
ServedProjection served_projection(const AuditSubject& subject, const StoredProjection& stored);

/// Whether some scheme has a tensor with this suffix beside its weight and bias.
bool is_quantization_parameter(std::string_view suffix);

/// Every matrix that is int8 or a projection's part, and every layer that has a scale.
std::vector<StoredLinear> find_linears(const WeightFiles& weights, const CheckpointDescription& description);

/// The index and the description against the tensors that are there.
void check_contents(const AuditSubject& subject, AuditFindings& findings);

/// The configuration against the tensors that are there. Returns the use of each.
std::vector<StoredUse> account_for_tensors(const AuditSubject& subject, AuditFindings& findings);

/// The only check of a checkpoint that has a file for each rank.
void check_sharded_state(const AuditSubject& subject, AuditFindings& findings);

/// One layer's tensors against its scheme. Returns whether they are all there, with the right shapes and types.
bool check_tensors(const AuditSubject& subject, const StoredLinear& linear, AuditFindings& findings);

/// The values in a quantized layer that has passed check_tensors(). Returns its weight's scales, or none if they are
/// bad.
std::vector<float> check_values(const AuditSubject& subject, const StoredLinear& linear, AuditFindings& findings);

/// How far a layer's sums and outputs can reach. `scales` multiply its sums, one for each channel.
void check_range(const AuditSubject& subject, const StoredLinear& linear, std::span<const float> scales,
                 AuditFindings& findings);

/// The values of an int4 weight, its assist bias, and how far its float16 results can reach.
void check_int4(const AuditSubject& subject, const StoredLinear& linear, std::span<const float> scales,
                AuditFindings& findings);

/// The parts of each fused projection against each other, and the call that one rank makes with them.
void check_projections(const AuditSubject& subject, AuditFindings& findings);

}  // namespace cubesim
