// The vendor's knowledge banks: plans found by tuning, one JSON object a line.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/quant_matmul/tilers/plan.hpp"

namespace cubesim {

class Bank {
public:
    /// Adds a bank's entries; where two match the same problem, the one added first wins. Throws InputError.
    void add_file(const std::filesystem::path& path);
    void add_text(std::string_view text, std::string_view origin);
    /// The custom and built-in banks of the CANN installation that the environment names, if there is one.
    void add_installed(const Soc& soc);
    void add(const TilerCase& problem, const TilerPlan& plan);

    std::optional<TilerPlan> find(const TilerCase& problem) const;
    /// Whether bank_entry() wrote the entry for this problem, as opposed to the vendor's tools.
    bool has_our_entry(const TilerCase& problem) const;
    std::size_t size() const { return plans_.size(); }

private:
    struct Entry {
        TilerPlan plan;
        std::optional<double> id;
    };

    std::map<std::vector<std::int64_t>, Entry> plans_;
};

/// The line that makes a bank answer `problem` with `plan`.
std::string bank_entry(const TilerCase& problem, const TilerPlan& plan);

/// Adds such lines to a bank's file, each in place of any for the same problem. Processes that do so at once lose
/// nothing. Throws InputError.
void add_to_bank(const std::filesystem::path& path, const std::vector<std::string>& entries);

/// The name under which CANN looks for this chip's bank.
std::string bank_file_name(const Soc& soc);

}  // namespace cubesim
