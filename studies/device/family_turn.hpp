// A program and the children that it forks write to the same profile and the same series of traces.
#pragma once

#include <filesystem>

#include "base/quantities.hpp"

namespace cubesim {

/// While one lives, no other process of the family has one.
class FamilyTurn {
public:
    FamilyTurn();
    ~FamilyTurn();
    FamilyTurn(const FamilyTurn&) = delete;
    FamilyTurn& operator=(const FamilyTurn&) = delete;

    /// A count that the family keeps for each of its latest outputs. It starts at 0.
    Count& count_for(const std::filesystem::path& output) const;
};

}  // namespace cubesim
