// libFuzzer's entry point; scripts/fuzz runs it.
#include <cstdint>
#include <cstdlib>

#include "tests/fuzz/targets.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    cubesim::test::parse_as(std::getenv("CUBESIM_FUZZ_TARGET"), {reinterpret_cast<const char*>(data), size});
    return 0;
}
