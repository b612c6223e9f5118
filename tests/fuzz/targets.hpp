// The parsers that we wrote. Given any bytes, each must return or throw InputError.
#pragma once

#include <string_view>

namespace cubesim::test {

/// `target` is the name of a folder in tests/fuzz/cases.
void parse_as(std::string_view target, std::string_view bytes);

}  // namespace cubesim::test
