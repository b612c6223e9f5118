// A widening cast, several of + - x /, and a narrowing cast, with the lanes in the host's registers throughout.
#pragma once

#include <span>

#include "base/host/host_isa.hpp"
#include "base/numbers/floats.hpp"
#include "model/isa/instructions/vector.hpp"

namespace cubesim {

/// The rows of a pass are a multiple of this long.
constexpr Elements float_pass_lanes = 16;
constexpr std::size_t max_float_pass_terms = 8;

struct PassRows {
    std::byte* start = nullptr;
    Bytes pitch = 0;
    bool is_repeated = false;  ///< each row is one block of float32, which serves again and again
};

enum class FloatOperation : std::uint8_t { add, subtract, multiply, divide };

struct FloatTerm {
    FloatOperation operation = FloatOperation::add;
    PassRows operand;
    bool is_bfloat16 = false;  ///< or float32
};

struct FloatPass {
    Count rows = 0;
    Elements lanes = 0;
    DType from = DType::float32;  ///< or int32 or bfloat16
    PassRows source;
    std::span<const FloatTerm> terms;
    DType to = DType::float32;  ///< or bfloat16
    PassRows dst;
};

/// Every step rounds to even. No result may land on a later lane of an operand.
void run_float_pass(HostIsa isa, const FloatPass& pass, OverflowMode mode);

}  // namespace cubesim
