// Runs problems through the generator and the model, always under the hazard check.
#pragma once

#include <gtest/gtest.h>

#include <random>

#include "kernels/quant_matmul/tiling.hpp"
#include "model/run/executor.hpp"
#include "tests/support/reference.hpp"

namespace cubesim::test {

/// The vendor's tiling, changed by `settings` as --tile would.
Tiling tiling_for(const Soc& soc, const Problem& problem, const std::string& settings = "");

/// NZ inputs get poison in their padding.
Blob modelled_output(const Soc& soc, const Inputs& inputs, const Tiling& tiling, const ValueOptions& options = {});

testing::AssertionResult matches_reference(const Soc& soc, const Inputs& inputs, const Tiling& tiling,
                                           const ValueOptions& options = {});

/// Any valid call on this chip, with sides up to `longest`.
Problem random_problem(const Soc& soc, std::mt19937_64& random, Elements longest);

/// Any legal tiling of it.
Tiling random_tiling(const Soc& soc, const Problem& problem, std::mt19937_64& random);

std::string describe(const Problem& problem, const Tiling& tiling);

}  // namespace cubesim::test
