// Compares a device's dumps with our result, and explains a difference.
#pragma once

#include "kernels/explainer.hpp"
#include "studies/document.hpp"
#include "studies/run/findings.hpp"
#include "studies/verify/differences.hpp"

namespace cubesim {

struct VerifyOptions {
    std::optional<std::int64_t> ulp;  ///< the tolerance; without one, bit for bit
    ValueOptions values;
};

struct Mismatch {
    Shape index;
    std::uint64_t ours = 0;  ///< as bits
    std::uint64_t expected = 0;
    std::vector<Intermediate> path;
};

struct OutputVerdict {
    std::string_view slot;
    DType dtype = DType::int8;
    Elements elements = 0;
    Count mismatches = 0;
    Count accepted = 0;  ///< elements that differ from ours, but are within the operator's leeway
    std::vector<Mismatch> first_mismatches;
    MismatchMap map;
    std::optional<Explanation> cause;
};

struct Verification {
    SharedPlan plan;
    std::vector<std::string> warnings;
    std::optional<std::int64_t> ulp;
    std::vector<OutputVerdict> outputs;        ///< those that have a dump, in the plan's order
    std::string leeway;                        ///< why elements were accepted, if any were
    UlpHistogram distances;                    ///< of the dumps from ours
    std::optional<UlpHistogram> from_formula;  ///< of our first output from the documented formula
    OutputFindings findings;

    /// The first output if none differs.
    const OutputVerdict& first_to_differ() const;
    bool matches() const { return first_to_differ().mismatches == 0; }
};

/// `ours` are the call's outputs. `dumps` has, by their slots, one or more that as_dump_of() has passed.
Verification verify(const LoadedPlan& call, const Tensors& ours, const Tensors& dumps, const VerifyOptions& options);

Json verify_document(const Verification& verification);

}  // namespace cubesim
