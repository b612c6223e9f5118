#include "studies/audit/findings.hpp"

namespace cubesim {

void AuditFindings::add(AuditFinding finding) {
    Tally& tally = tallies_[{finding.severity, finding.check}];
    if (tally.tensors.insert(finding.tensor).second && std::ssize(tally.kept) < most_of_a_check)
        tally.kept.push_back(std::move(finding));
}

std::vector<AuditFinding> AuditFindings::kept() const {
    std::vector<AuditFinding> findings;
    for (const auto& [kind, tally] : tallies_) findings.insert(findings.end(), tally.kept.begin(), tally.kept.end());
    return findings;
}

Count AuditFindings::count(Severity severity) const {
    Count total = 0;
    for (const auto& [kind, tally] : tallies_) total += kind.first == severity ? std::ssize(tally.tensors) : 0;
    return total;
}

}  // namespace cubesim
