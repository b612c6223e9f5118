// Hashes of our answers to the problems of the reference tables, so that a clone without those tables still notices a
// change. The files in tests/golden/answers hold each problem and its hash, and nothing of the vendor's answer.
#pragma once

#include <functional>

#include "tests/support/reference_data.hpp"

namespace cubesim::test {

struct ReferenceProblems {
    std::string table;        ///< its path in the reference folder
    std::string last_column;  ///< the problem is in the columns from `first_column` to this one
    std::string first_column = "soc";

    /// Changes a row of the table to what may be stored of it, or returns false to leave it out.
    std::function<bool(Row&)> admit = [](Row& /*row*/) { return true; };
};

/// With REWRITE_GOLDEN set, it first writes the file anew from the reference table.
void expect_golden_answers(const ReferenceProblems& problems, const std::function<Row(const Row&)>& answer);

}  // namespace cubesim::test
