// The int8 time of a whole model's step, from its configuration.
#pragma once

#include "studies/cliffs.hpp"
#include "studies/document.hpp"
#include "studies/model/kv_cache.hpp"
#include "studies/model/launches.hpp"

namespace cubesim {

// Which token counts are worth a captured graph. A step is padded up to the next captured size, and takes that time.

struct CaptureSizes {
    std::vector<Elements> sizes;  ///< rising
    double mean_padding_pct = 0;  ///< what padding adds to a step, over the token counts; negative if it avoids cliffs
    double worst_padding_pct = 0;
};

/// The fewest sizes, and at most `maximum`, whose mean padding is within one point of the least that `maximum` can
/// give. `steps` rise strictly in size, and each counts the same.
CaptureSizes recommend_capture_sizes(std::span<const SizedTime> steps, Count maximum);

/// Every combination of a chip, a scheme, a tp and a dp is one deployment.
struct ModelOptions {
    std::vector<Platform> platforms;
    std::vector<Count> tp{1};
    std::vector<Count> dp{1};
    bool expert_parallel = false;
    std::vector<Elements> tokens{1, 8, 32, 128, 512, 2048};  ///< of a step, on one data-parallel rank

    std::vector<Scheme> schemes;  ///< none for the checkpoint's
    std::optional<DType> dtype;
    bool nd_weights = false;
    bool decode_only = false;
    bool eager = false;
    bool eplb = false;
    Count redundant_experts = 0;  ///< implies `eplb`
    bool unfused_experts = false;
    Count speculative_tokens = 0;
    Elements context = 8192;           ///< the tokens of each request in the KV cache
    double memory_utilization = 0.92;  ///< vLLM's gpu_memory_utilization
    Shape group_sizes;                 ///< real rows for each of a rank's experts, in place of the drawn ones
    Elements largest_graph = 512;      ///< in tokens
    Count max_graphs = 8;

    std::optional<TimingOptions> timing = TimingOptions{};  ///< without them the launches are only listed and validated

    bool tune = false;
    double effort = 1;
    std::filesystem::path emit_bank;  ///< implies `tune`
};

struct ModelStep {
    Elements tokens = 0;
    std::optional<Dispatch> dispatch;  ///< none without routed experts
    std::vector<ModelLaunch> launches;
    double total_us = 0;
    Interval interval;
    double tuned_total_us = 0;  ///< with every launch's remedy
    bool complete = true;  ///< false if the total lacks a quantized launch: one with an error, or of another scheme
    std::string cliff;
};

struct Deployment {
    std::string soc;
    Parallelism parallel;
    std::string scheme;  ///< if several are compared
    std::string error;   ///< why the model does not load so, in which case the rest is empty

    DType dtype = DType::bfloat16;
    Inventory inventory;
    Bytes memory_bytes = 0;
    KvCache kv_cache;
    bool can_fuse_mc2 = false;
    std::vector<ModelStep> steps;
    std::optional<CaptureSizes> capture;  ///< if at least two token counts fit in a graph

    bool fits() const { return inventory.weight_bytes <= static_cast<double>(memory_bytes); }

    /// Whether the KV cache holds one request.
    bool leaves_room() const { return kv_cache.tokens >= kv_cache.context; }

    /// "Ascend910B3, tp 4, dp 2, ep 8"
    std::string title() const;
};

struct ModelTimes {
    std::string name;
    std::string model_type;
    Count layers = 0;
    bool timed = true;
    bool tuned = false;
    std::vector<Deployment> deployments;
    std::vector<std::string> bank_entries;
    std::filesystem::path bank_file;    ///< if they were written
    std::string bank_place;             ///< and where CANN looks for that file
    std::vector<std::string> left_out;  ///< of the times
    std::vector<std::string> notes;     ///< on what the times assume
    std::vector<std::string> warnings;

    /// Throws InputError if none does.
    const Deployment& first_to_load() const;
};

/// `path` is a configuration or its folder. Throws InputError, also if no deployment loads.
ModelTimes time_model(const std::filesystem::path& path, const ModelOptions& options, const Workers& workers);

Json model_document(const ModelTimes& model);

/// Refuses tuning options that cannot work, before any time is spent.
void require_valid_tuning(const ModelOptions& options);

/// Gives each timed matmul its best remedy, and returns the bank's entries for all of them.
std::vector<std::string> tune_launches(const LaunchesByCall& launches, const ModelOptions& options,
                                       const Workers& workers);

/// Fills in what the times leave out, what they assume, and the warnings.
void add_remarks(ModelTimes& times, const ModelSource& model, const ModelOptions& options);

}  // namespace cubesim
