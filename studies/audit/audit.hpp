// What will go wrong when vllm-ascend serves a quantized checkpoint on a given chip, in a given type and parallel size.
#pragma once

#include <filesystem>
#include <optional>

#include "studies/audit/findings.hpp"
#include "studies/document.hpp"
#include "studies/model/serving.hpp"

namespace cubesim {

struct AuditOptions {
    std::optional<DType> dtype;  ///< by default the model's own
    Parallelism parallel;
    bool nd_weights = false;
    bool reads_weights = false;  ///< otherwise only headers, scales, biases and int4 weights' first rows are read
    Progress progress;
};

/// The linear layers that have one name within their decoder layers, and one scheme.
struct AuditedLinears {
    std::string name;
    std::string scheme;
    Count count = 0;
    double min_weight_scale = 0;  ///< decoded from deq_scale where need be; both are 0 if none could be read
    double largest_weight_scale = 0;
};

/// What becomes of a checkpoint's tensor.
enum class StoredUse : std::uint8_t {
    loaded,
    norm_bias,    ///< added to the output of an RMSNorm
    kv_cache,     ///< quantizes the KV cache or attention
    encoder,      ///< of vision or audio
    speculative,  ///< loaded only for speculative decoding
    skipped,
    unchecked,  ///< its family or its scheme is not modelled
};

std::string_view name_of(StoredUse use);

struct TensorsOfUse {
    StoredUse use = StoredUse::loaded;
    Count count = 0;
    std::string first;
};

struct Audit {
    std::string folder;
    std::string soc;
    DType dtype = DType::bfloat16;
    Parallelism parallel;
    CheckpointFormat format = CheckpointFormat::undescribed;
    Count files = 0;
    Count tensors = 0;
    Bytes bytes = 0;
    bool weights_read = false;

    std::vector<TensorsOfUse> uses;
    std::vector<AuditedLinears> linears;
    std::vector<AuditFinding> findings;  ///< at most AuditFindings::max_per_check of each check
    Count error_count = 0;
    Count warning_count = 0;
};

/// Throws InputError if the folder is no checkpoint, or one of its files cannot be read.
Audit audit(const std::filesystem::path& folder, const Platform& platform, const AuditOptions& options);

Json audit_document(const Audit& audit);

// How vllm-ascend would load a checkpoint on one rank, for cubesim.load_model to follow.

/// The `dtype` to serve in, the weights' `files`, the decoder's `prefix` and `head`, the quantized `projections`, the
/// `fused_norms`, the `swiglu_limit`, the `norm_biases`, the tensors that are `left_out`, and `warnings`. Throws
/// InputError if the audit finds an error, or a layer's scheme is not modelled.
Json loading_plan(const std::filesystem::path& folder, const Platform& platform, std::optional<DType> dtype,
                  bool eager);

}  // namespace cubesim
