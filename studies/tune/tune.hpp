// Ranks tilings against the vendor's, and says how a device can get the gain.
#pragma once

#include <filesystem>

#include "studies/run/request.hpp"
#include "studies/tune/search.hpp"

namespace cubesim {

struct Candidate : Trial {
    std::string tile;           ///< the --tile that replays it
    bool changes_bits = false;  ///< its kernel multiplies the scales in the other order
};

struct BankCandidate : Candidate {
    std::string entry;  ///< the line of a knowledge bank that makes the vendor's tiler choose it
};

struct Tuning {
    MatmulPlan plan;  ///< the vendor's
    SearchResult search;
    Candidate vendor;
    std::vector<Trial> leaders;         ///< the fastest of each kernel and block, fastest first
    std::vector<Candidate> candidates;  ///< the first of those; never empty
    std::optional<BankCandidate> bank;  ///< the best that a bank can give, unless that is slower than the vendor's
    std::optional<Padding> padding;
    std::filesystem::path bank_file;  ///< if the entry was written

    const Candidate& best() const { return candidates.front(); }

    /// How a device can get each gain.
    std::vector<std::string> advice() const;
    /// Those of the vendor's time and of each time that is set against it.
    std::vector<std::string> caveats() const;
};

/// `vendors` is the platform's own plan for a call.
Tuning tune(const Platform& platform, const MatmulPlan& vendors, const SearchOptions& options);

struct TuneOptions {
    double effort = 1;
    /// Where a bank entry can apply, only what one can express is searched, and the winner is added to this bank.
    std::filesystem::path emit_bank;
    Workers workers;
};

/// Throws Refusal or InputError.
Tuning tune(const Request& request, const TuneOptions& options);

Json tune_document(const Tuning& tuning);

}  // namespace cubesim
