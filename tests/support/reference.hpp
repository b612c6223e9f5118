// The operator written the obvious way, sharing no arithmetic, layout or indexing code with the simulator.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/quant_matmul/problem.hpp"

namespace cubesim::test {

using Blob = std::vector<std::byte>;

/// A problem with its inputs, each a plain row-major tensor whatever formats the problem names.
struct Inputs {
    Problem problem;
    Blob x1;
    Blob x2;
    Blob x2_scale;
    Blob x1_scale;
    Blob bias;
};

struct Arithmetic {
    bool on_310p = false;
    bool scales_first = false;
    bool saturate = false;
};

Blob reference_output(const Inputs& inputs, const Arithmetic& arithmetic);

/// NZ, with `padding` in the bytes that belong to no element.
Blob blocked(const Blob& plain, const MatrixShape& shape, std::byte padding);

/// Seeded inputs. `extreme` mixes in the ends of every range, infinities, NaNs, subnormals and every field of a scale
/// word.
Inputs random_inputs(const Problem& problem, std::uint64_t seed, bool extreme);

template <class Value>
Blob blob_of(const std::vector<Value>& values) {
    const auto* bytes = reinterpret_cast<const std::byte*>(values.data());
    return {bytes, bytes + values.size() * sizeof(Value)};
}

}  // namespace cubesim::test
