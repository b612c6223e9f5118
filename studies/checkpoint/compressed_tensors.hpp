// The `quantization_config` that the compressed-tensors library writes into config.json.
#pragma once

#include <set>
#include <vector>

#include "studies/checkpoint/json_file.hpp"
#include "studies/checkpoint/name_pattern.hpp"
#include "studies/checkpoint/scheme.hpp"

namespace cubesim {

class CompressedTensorsRules {
public:
    /// Throws InputError.
    explicit CompressedTensorsRules(const StoredJson& quantization_config);

    /// A layer is float if it is ignored or no group targets it. A target that names it counts before one that names
    /// its class, which is Linear if `is_linear`.
    Scheme scheme_of(std::string_view layer, bool is_linear) const;

    /// The layers that are ignored or targeted by their whole name.
    std::vector<std::string_view> named_layers() const;

    /// Whether a group is a preset's name with a list of targets, as "W8A8": ["Linear"].
    bool has_presets() const { return has_presets_; }

private:
    struct Patterns {
        std::set<std::string, std::less<>> names;
        std::vector<NamePattern> expressions;

        explicit Patterns(const StoredJson& list);
        bool match(std::string_view layer) const;
    };
    struct Group {
        Patterns targets;
        Scheme scheme;
    };

    Patterns ignored_;
    std::vector<Group> groups_;
    bool has_presets_ = false;
};

}  // namespace cubesim
