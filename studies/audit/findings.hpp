#pragma once

#include <fmt/core.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/quantities.hpp"

namespace cubesim {

/// An error stops the model from loading or running, or makes its results wrong.
enum class Severity : std::uint8_t { error, warning };

constexpr std::string_view name_of(Severity severity) { return severity == Severity::error ? "error" : "warning"; }

struct AuditFinding {
    Severity severity = Severity::error;
    std::string_view check;  ///< one of the names in docs/reference/audit.md
    std::string tensor;      ///< or the file that is at fault
    std::string message;
};

/// A fault in a model's recipe recurs in every layer and expert, so only the first findings of each check are kept.
class AuditFindings {
public:
    static constexpr Count max_per_check = 1000;

    template <class... Args>
    void error(std::string_view check, std::string_view tensor, fmt::format_string<Args...> format, Args&&... args) {
        report(Severity::error, check, tensor, format, std::forward<Args>(args)...);
    }
    template <class... Args>
    void warn(std::string_view check, std::string_view tensor, fmt::format_string<Args...> format, Args&&... args) {
        report(Severity::warning, check, tensor, format, std::forward<Args>(args)...);
    }

    template <class... Args>
    void report(Severity severity, std::string_view check, std::string_view tensor, fmt::format_string<Args...> format,
                Args&&... args) {
        add({severity, check, std::string(tensor), fmt::format(format, std::forward<Args>(args)...)});
    }

    /// Errors first, and those of a check together.
    std::vector<AuditFinding> kept() const {
        std::vector<AuditFinding> findings;
        for (const auto& [kind, tally] : tallies_)
            findings.insert(findings.end(), tally.kept.begin(), tally.kept.end());
        return findings;
    }

    /// With those that were not kept.
    Count count(Severity severity) const {
        Count total = 0;
        for (const auto& [kind, tally] : tallies_) total += kind.first == severity ? std::ssize(tally.tensors) : 0;
        return total;
    }

private:
    struct Tally {
        std::vector<AuditFinding> kept;
        std::set<std::string> tensors;  ///< each is reported once by a check
    };

    void add(AuditFinding finding) {
        Tally& tally = tallies_[{finding.severity, finding.check}];
        if (tally.tensors.insert(finding.tensor).second && std::ssize(tally.kept) < max_per_check)
            tally.kept.push_back(std::move(finding));
    }

    std::map<std::pair<Severity, std::string_view>, Tally> tallies_;
};

}  // namespace cubesim
