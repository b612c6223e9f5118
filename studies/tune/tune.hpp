// Ranks tilings against the vendor's, and every remedy by which a device can run the call faster.
#pragma once

#include <filesystem>
#include <map>

#include "studies/run/request.hpp"
#include "studies/tune/remedy.hpp"
#include "studies/tune/search.hpp"

namespace cubesim {

struct BankCandidate : Candidate {
    std::string entry;  ///< the line of a knowledge bank that makes the vendor's tiler choose it
};

struct Tuning {
    Candidate vendor;
    std::vector<Candidate> candidates;  ///< fastest first, and never empty
    std::vector<Remedy> remedies;       ///< fastest first
    Count simulated = 0;

    // For the quantized matmul alone.
    std::optional<SearchResult> search;
    std::vector<Trial> leaders;         ///< the fastest of each kernel and block, of which the candidates are the first
    std::optional<BankCandidate> bank;  ///< the best that a bank can give, unless that is slower than the vendor's
    std::optional<PaddedCall> padding;

    const Plan& plan() const { return *vendor.plan; }
    const Candidate& best() const { return candidates.front(); }
    /// The fastest remedy that is one change, and keeps the vendor's kernel. Null if there is none.
    const Remedy* best_single_step() const;

    /// How a device can get each gain.
    std::vector<std::string> advice() const;
    /// Those of the vendor's time and of each time that is set against it.
    std::vector<std::string> caveats(bool wrote_bank) const;
};

/// The tilings of the quantized matmul, without the remedies.
Tuning tune_matmul(const Baseline& baseline, const SearchOptions& options);

struct TuneOptions {
    double effort = 1;
    /// Where a bank entry can apply, only what one can express is searched, and the winners are added to this bank.
    std::filesystem::path emit_bank;
    Workers workers;
    std::vector<Elements> sizes;  ///< the values of m, if a list or a range was given in its place
};

struct Tunings {
    std::vector<Tuning> by_size;  ///< one, or one for each of TuneOptions::sizes
    bool is_range = false;
    std::vector<std::string> bank_entries;  ///< each serves all the sizes that a bank looks up alike
    std::filesystem::path bank_file;        ///< if they were written
    std::vector<std::string> warnings;
};

/// Throws Refusal or InputError.
Tunings tune(const Request& request, const TuneOptions& options);

Json tune_document(const Tunings& tunings);

}  // namespace cubesim
