// The vector unit's parameter structs, and its calls as they pass to the runtime.
#pragma once

#include "calls.h"

namespace AscendC {

// clang-format off
enum class RoundMode : uint8_t { CAST_NONE, CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_ROUND, CAST_TRUNC, CAST_ODD };
enum class ReduceOrder : uint8_t { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };
// clang-format on
enum class MaskMode : uint8_t { NORMAL, COUNTER };

// Strides count blocks of 32 bytes, from start to start.

struct UnaryRepeatParams {
    constexpr UnaryRepeatParams() = default;
    constexpr UnaryRepeatParams(uint16_t dstBlkStride, uint16_t srcBlkStride, uint8_t dstRepStride,
                                uint8_t srcRepStride)
        : dstBlkStride(dstBlkStride),
          srcBlkStride(srcBlkStride),
          dstRepStride(dstRepStride),
          srcRepStride(srcRepStride) {}

    uint16_t dstBlkStride = 1;
    uint16_t srcBlkStride = 1;
    uint8_t dstRepStride = 8;
    uint8_t srcRepStride = 8;
    uint32_t blockNumber = 8;  ///< has no effect on A2/A3
};

struct BinaryRepeatParams {
    constexpr BinaryRepeatParams() = default;
    constexpr BinaryRepeatParams(uint8_t dstBlkStride, uint8_t src0BlkStride, uint8_t src1BlkStride,
                                 uint8_t dstRepStride, uint8_t src0RepStride, uint8_t src1RepStride)
        : dstBlkStride(dstBlkStride),
          src0BlkStride(src0BlkStride),
          src1BlkStride(src1BlkStride),
          dstRepStride(dstRepStride),
          src0RepStride(src0RepStride),
          src1RepStride(src1RepStride) {}

    uint8_t dstBlkStride = 1;
    uint8_t src0BlkStride = 1;
    uint8_t src1BlkStride = 1;
    uint8_t dstRepStride = 8;
    uint8_t src0RepStride = 8;
    uint8_t src1RepStride = 8;
    uint32_t blockNumber = 8;  ///< has no effect on A2/A3
};

struct BrcbRepeatParams {
    constexpr BrcbRepeatParams() = default;
    constexpr BrcbRepeatParams(uint16_t dstBlkStride, uint16_t dstRepStride)
        : dstBlkStride(dstBlkStride), dstRepStride(dstRepStride) {}

    uint16_t dstBlkStride = 1;
    uint16_t dstRepStride = 8;
};

struct CopyRepeatParams {
    constexpr CopyRepeatParams() = default;
    constexpr CopyRepeatParams(uint16_t dstStride, uint16_t srcStride, uint16_t dstRepeatSize, uint16_t srcRepeatSize)
        : dstStride(dstStride), srcStride(srcStride), dstRepeatSize(dstRepeatSize), srcRepeatSize(srcRepeatSize) {}

    uint16_t dstStride = 1;
    uint16_t srcStride = 1;
    uint16_t dstRepeatSize = 8;
    uint16_t srcRepeatSize = 8;
};

}  // namespace AscendC

namespace cubesim::ascendc::calls {

/// The API takes a mask as a number of lanes, or as two words of bits.
struct Mask {
    constexpr Mask(uint64_t lanes) : low(lanes) {}
    constexpr Mask(const uint64_t* bits) : low(bits[0]), high(bits[1]), is_bits(true) {}

    uint64_t low;
    uint64_t high = 0;
    bool is_bits = false;
};

struct SetMask {
    Mask mask;
};
struct SetMaskMode {
    AscendC::MaskMode mode;
};
struct SetDeqScale {
    float scale;
};
struct GetAccumulator {};

namespace vector {

/// In the order of the engine's VectorOpcode.
// clang-format off
enum class Opcode : uint8_t {
    cast, mul, add, sub, div, max, min, bit_or, muls, adds, abs, reduce_max, reduce_min, dup, brcb, vcopy,
    exp, ln, sqrt, relu, maxs, mins, reduce_sum, bit_and, shift_left, shift_right,
    block_max, block_min, block_sum, pair_sum, bit_not, leaky_relu,
};
// clang-format on

/// Which lanes a call covers.
struct Lanes {
    enum class Form : uint8_t {
        count,  ///< so many without gaps, whatever the strides
        given_mask,
        stored_mask,
    } form;
    Mask mask;
    int32_t repeats;
};

/// A reduction's target counts its repeat stride in the results of a whole repeat.
struct Strided {
    Operand start;
    int32_t block_stride = 1;
    int32_t repeat_stride = 8;
};

/// One instruction.
struct Compute {
    Opcode opcode;
    Lanes lanes;
    Strided dst, a, b;
    uint64_t scalar = 0;  ///< the bits of an element
    AscendC::RoundMode rounding = AscendC::RoundMode::CAST_NONE;
    AscendC::ReduceOrder order = AscendC::ReduceOrder::ORDER_ONLY_VALUE;
};
struct Gather {
    Lanes lanes;
    Strided dst;
    Operand src, offsets;
    uint32_t base;
};

// The vendor's library makes several instructions of each of these.

struct ReduceAll {
    Opcode opcode;
    Lanes lanes;
    Operand dst, work;
    Strided src;
    bool with_index;
};
struct Broadcast {
    Operand dst, src;
    uint32_t rows, columns, src_rows, src_columns;
};

}  // namespace vector
}  // namespace cubesim::ascendc::calls
