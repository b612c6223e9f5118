// vLLM's sharded state: each rank's parameters in its own files, already cut, fused and laid out for the device.
#include <set>

#include "studies/audit/checks.hpp"

namespace cubesim {

void check_sharded_state(const AuditSubject& subject, AuditFindings& findings) {
    constexpr std::string_view files = "model-rank-*.safetensors";
    const WeightFiles& weights = subject.weights;
    const std::set<Count> ranks(weights.ranks.begin(), weights.ranks.end());
    const Count saved_tp = *ranks.rbegin() + 1;
    findings.warn("not_checked", files,
                  "this is vLLM's sharded state, which loads only with --load-format sharded_state; its layers are "
                  "not checked");
    if (saved_tp != std::ssize(ranks)) {
        findings.error("files", files, "there is a file for rank {}, but only {} ranks have one", saved_tp - 1,
                       ranks.size());
    } else if (saved_tp != subject.options.parallel.tp) {
        findings.error("parallel", files, "they were saved at tp {}, so they cannot be served at tp {}", saved_tp,
                       subject.options.parallel.tp);
    }
    for (std::span<const StoredTensor> rest = weights.tensors; !rest.empty();) {
        const std::string& name = rest.front().name;
        const std::span<const StoredTensor> copies = weights.named(name);
        std::set<Count> holders;
        for (const StoredTensor& copy : copies) holders.insert(weights.ranks[copy.file]);
        if (holders.size() < copies.size()) findings.error("files", name, "two files of one rank hold it");
        if (holders != ranks)
            findings.error("missing", name, "it is missing: only {} of the {} ranks have it", holders.size(),
                           ranks.size());
        rest = rest.subspan(copies.size());
    }
}

}  // namespace cubesim
