#pragma once

#include <filesystem>
#include <optional>

#include "base/json.hpp"
#include "studies/run/request.hpp"

namespace cubesim {

struct CaseVerdict {
    /// By how much a device's 127 / peak differs from the exactly rounded one.
    struct Division {
        float peak = 0;
        int ulps = 0;
    };

    std::string name;
    std::string assumption;
    std::optional<bool> held;  ///< nothing if the case was not run
    std::string detail;
    std::optional<std::vector<Division>> inexact_divisions;  ///< only for the table of divisions
};

/// Judges one line of cases.txt by the device's result; nothing if the line is no case of values. It runs the stored
/// inputs, so that a kit written by an earlier release is checked as it was run. Throws InputError.
std::optional<CaseVerdict> judge_case(const std::filesystem::path& folder, const std::string& line, Request request);

void to_json(Json& json, const CaseVerdict& verdict);

}  // namespace cubesim
