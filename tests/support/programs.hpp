// Programs written out by hand, for testing one rule at a time.
#pragma once

#include <gmock/gmock.h>

#include "model/isa/program.hpp"

namespace cubesim::test {

using Code = std::vector<Instruction>;

// The regions of every such program.
constexpr std::size_t weight_region = 0;
constexpr std::size_t activation_region = 1;
constexpr std::size_t workspace_region = 2;

/// Each of `groups` groups has these cores, with this code. The regions hold `region_bytes` each.
Program program_of(const std::vector<std::pair<CoreKind, Code>>& cores, Count groups = 1, Bytes region_bytes = mib);

Stream stream_of(Code code);
Code code_of(Stream stream);

/// A SET and its WAIT.
Code sync(Pipe from, Pipe to);
Code joined(const std::vector<Code>& parts);

template <class Error>
auto throws_with(const std::string& words) {
    return testing::ThrowsMessage<Error>(testing::HasSubstr(words));
}

}  // namespace cubesim::test
