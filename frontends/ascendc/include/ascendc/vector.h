// The vector unit's masks, and its operations that work lane by lane.
#pragma once

#include "flags.h"
#include "tensors.h"
#include "vector_calls.h"

namespace cubesim::ascendc::detail {

using calls::vector::Compute;
using calls::vector::Lanes;
using calls::vector::Opcode;

/// A scalar takes the type of the tensors.
template <class T>
using ScalarOf = typename AscendC::LocalTensor<T>::PrimType;

/// Without `set_mask`, the stored mask has the count.
constexpr Lanes counted(int32_t count, bool set_mask = true) {
    return {set_mask ? Lanes::Form::count : Lanes::Form::stored_mask, static_cast<uint32_t>(count), 1};
}
constexpr Lanes masked(bool set_mask, const calls::Mask& mask, int32_t repeats) {
    return {set_mask ? Lanes::Form::given_mask : Lanes::Form::stored_mask, mask, repeats};
}

CUBESIM_API void with_one_source(Opcode opcode, const Lanes& lanes, const calls::Operand& dst,
                                 const calls::Operand& src, const AscendC::UnaryRepeatParams& params = {},
                                 uint64_t scalar = 0, AscendC::RoundMode rounding = {}) {
    issue(Compute{opcode,
                  lanes,
                  {dst, params.dstBlkStride, params.dstRepStride},
                  {src, params.srcBlkStride, params.srcRepStride},
                  {},
                  scalar,
                  rounding});
}

CUBESIM_API void with_two_sources(Opcode opcode, const Lanes& lanes, const calls::Operand& dst, const calls::Operand& a,
                                  const calls::Operand& b, const AscendC::BinaryRepeatParams& params = {}) {
    issue(Compute{opcode,
                  lanes,
                  {dst, params.dstBlkStride, params.dstRepStride},
                  {a, params.src0BlkStride, params.src0RepStride},
                  {b, params.src1BlkStride, params.src1RepStride}});
}

}  // namespace cubesim::ascendc::detail

namespace AscendC {

// ---- Masks

template <class T, MaskMode mode = MaskMode::NORMAL>
CUBESIM_API void SetVectorMask(uint64_t high, uint64_t low) {
    const uint64_t bits[] = {low, high};
    cubesim_detail::issue(cubesim_calls::SetMask{bits});
}
template <class T, MaskMode mode = MaskMode::NORMAL>
CUBESIM_API void SetVectorMask(int32_t lanes) {
    if (mode == MaskMode::COUNTER) return SetVectorMask<T>(0, static_cast<uint32_t>(lanes));
    cubesim_detail::issue(cubesim_calls::SetMask{static_cast<uint32_t>(lanes)});
}
CUBESIM_API void ResetMask() { SetVectorMask<half>(~0ULL, ~0ULL); }
CUBESIM_API void SetMaskCount() { cubesim_detail::issue(cubesim_calls::SetMaskMode{MaskMode::COUNTER}); }
CUBESIM_API void SetMaskNorm() { cubesim_detail::issue(cubesim_calls::SetMaskMode{MaskMode::NORMAL}); }

/// The library's inner name for SetVectorMask, which the vendor's own kernels use.
struct AscendCUtils {
    template <class T, bool isSetMask = true, class... Words>
    static CUBESIM_API void SetMask(Words... words) {
        if (isSetMask) SetVectorMask<T>(words...);
    }
    static CUBESIM_API void ResetMask() { AscendC::ResetMask(); }
};

// ---- Arithmetic. Each operation takes a count, or a mask of either kind with repeats and strides.

#define CUBESIM_BINARY(Name, opcode)                                                                                   \
    template <class T>                                                                                                 \
    CUBESIM_API void Name(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b,                 \
                          int32_t count) {                                                                             \
        cubesim_detail::with_two_sources(cubesim_detail::Opcode::opcode, cubesim_detail::counted(count),               \
                                         dst.operand(), a.operand(), b.operand());                                     \
    }                                                                                                                  \
    template <class T, bool isSetMask = true>                                                                          \
    CUBESIM_API void Name(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b,                 \
                          cubesim_calls::Mask mask, uint8_t repeats, const BinaryRepeatParams& params) {               \
        cubesim_detail::with_two_sources(cubesim_detail::Opcode::opcode,                                               \
                                         cubesim_detail::masked(isSetMask, mask, repeats), dst.operand(), a.operand(), \
                                         b.operand(), params);                                                         \
    }
CUBESIM_BINARY(Add, add)
CUBESIM_BINARY(Sub, sub)
CUBESIM_BINARY(Mul, mul)
CUBESIM_BINARY(Div, div)
CUBESIM_BINARY(Max, max)
CUBESIM_BINARY(Min, min)
CUBESIM_BINARY(And, bit_and)
CUBESIM_BINARY(Or, bit_or)
#undef CUBESIM_BINARY

#define CUBESIM_UNARY(Name, opcode)                                                                                    \
    template <class T>                                                                                                 \
    CUBESIM_API void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t count) {                       \
        cubesim_detail::with_one_source(cubesim_detail::Opcode::opcode, cubesim_detail::counted(count), dst.operand(), \
                                        src.operand());                                                                \
    }                                                                                                                  \
    template <class T, bool isSetMask = true>                                                                          \
    CUBESIM_API void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, cubesim_calls::Mask mask,              \
                          uint8_t repeats, const UnaryRepeatParams& params) {                                          \
        cubesim_detail::with_one_source(cubesim_detail::Opcode::opcode,                                                \
                                        cubesim_detail::masked(isSetMask, mask, repeats), dst.operand(),               \
                                        src.operand(), params);                                                        \
    }
CUBESIM_UNARY(Abs, abs)
CUBESIM_UNARY(Exp, exp)
CUBESIM_UNARY(Ln, ln)
CUBESIM_UNARY(Sqrt, sqrt)
CUBESIM_UNARY(Relu, relu)
CUBESIM_UNARY(Not, bit_not)
#undef CUBESIM_UNARY

#define CUBESIM_WITH_SCALAR(Name, opcode)                                                                           \
    template <class T, bool isSetMask = true>                                                                       \
    CUBESIM_API void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, cubesim_detail::ScalarOf<T> scalar, \
                          int32_t count) {                                                                          \
        cubesim_detail::with_one_source(cubesim_detail::Opcode::opcode, cubesim_detail::counted(count, isSetMask),  \
                                        dst.operand(), src.operand(), {}, cubesim_detail::bits_of(scalar));         \
    }                                                                                                               \
    template <class T, bool isSetMask = true>                                                                       \
    CUBESIM_API void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, cubesim_detail::ScalarOf<T> scalar, \
                          cubesim_calls::Mask mask, uint8_t repeats, const UnaryRepeatParams& params) {             \
        cubesim_detail::with_one_source(cubesim_detail::Opcode::opcode,                                             \
                                        cubesim_detail::masked(isSetMask, mask, repeats), dst.operand(),            \
                                        src.operand(), params, cubesim_detail::bits_of(scalar));                    \
    }
CUBESIM_WITH_SCALAR(Adds, adds)
CUBESIM_WITH_SCALAR(Muls, muls)
CUBESIM_WITH_SCALAR(Maxs, maxs)
CUBESIM_WITH_SCALAR(Mins, mins)
CUBESIM_WITH_SCALAR(LeakyRelu, leaky_relu)
CUBESIM_WITH_SCALAR(ShiftLeft, shift_left)
CUBESIM_WITH_SCALAR(ShiftRight, shift_right)
#undef CUBESIM_WITH_SCALAR

template <class T, bool isSetMask = true>
CUBESIM_API void ShiftRight(const LocalTensor<T>& dst, const LocalTensor<T>& src, cubesim_detail::ScalarOf<T> bits,
                            cubesim_calls::Mask mask, uint8_t repeats, const UnaryRepeatParams& params, bool roundEn) {
    if (roundEn && std::is_signed_v<T>) cubesim_detail::not_modelled("ShiftRight with roundEn");
    ShiftRight<T, isSetMask>(dst, src, bits, mask, repeats, params);
}

// ---- Casts

template <class To, class From>
CUBESIM_API void Cast(const LocalTensor<To>& dst, const LocalTensor<From>& src, RoundMode rounding, uint32_t count) {
    cubesim_detail::with_one_source(cubesim_detail::Opcode::cast, cubesim_detail::counted(count), dst.operand(),
                                    src.operand(), {}, 0, rounding);
}
template <class To, class From, bool isSetMask = true>
CUBESIM_API void Cast(const LocalTensor<To>& dst, const LocalTensor<From>& src, RoundMode rounding,
                      cubesim_calls::Mask mask, uint8_t repeats, const UnaryRepeatParams& params) {
    cubesim_detail::with_one_source(cubesim_detail::Opcode::cast, cubesim_detail::masked(isSetMask, mask, repeats),
                                    dst.operand(), src.operand(), params, 0, rounding);
}
CUBESIM_API void SetDeqScale(half scale) { cubesim_detail::issue(cubesim_calls::SetDeqScale{scale}); }

constexpr float ToFloat(bfloat16_t value) { return value; }
constexpr bfloat16_t ToBfloat16(float value) { return value; }

// ---- Filling and moving

template <class T>
CUBESIM_API void Duplicate(const LocalTensor<T>& dst, cubesim_detail::ScalarOf<T> scalar, int32_t count) {
    cubesim_detail::with_one_source(cubesim_detail::Opcode::dup, cubesim_detail::counted(count), dst.operand(), {}, {},
                                    cubesim_detail::bits_of(scalar));
}
template <class T, bool isSetMask = true>
CUBESIM_API void Duplicate(const LocalTensor<T>& dst, cubesim_detail::ScalarOf<T> scalar, cubesim_calls::Mask mask,
                           uint8_t repeats, uint16_t blockStride, uint8_t repeatStride) {
    cubesim_detail::with_one_source(cubesim_detail::Opcode::dup, cubesim_detail::masked(isSetMask, mask, repeats),
                                    dst.operand(), {}, {blockStride, 1, repeatStride, 8},
                                    cubesim_detail::bits_of(scalar));
}

template <class T>
CUBESIM_API void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t repeats,
                      const BrcbRepeatParams& params) {
    cubesim_detail::issue(cubesim_detail::Compute{cubesim_detail::Opcode::brcb,
                                                  cubesim_detail::masked(true, 128, repeats),
                                                  {dst.operand(), params.dstBlkStride, params.dstRepStride},
                                                  {src.operand()},
                                                  {}});
}

template <class T, bool isSetMask = true>
CUBESIM_API void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, cubesim_calls::Mask mask, uint8_t repeats,
                      const CopyRepeatParams& params) {
    cubesim_detail::issue(cubesim_detail::Compute{cubesim_detail::Opcode::vcopy,
                                                  cubesim_detail::masked(isSetMask, mask, repeats),
                                                  {dst.operand(), params.dstStride, params.dstRepeatSize},
                                                  {src.operand(), params.srcStride, params.srcRepeatSize},
                                                  {}});
}

template <class T>
CUBESIM_API void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& byteOffsets,
                        uint32_t base, uint32_t count) {
    cubesim_detail::issue(cubesim_calls::vector::Gather{
        cubesim_detail::counted(count), {dst.operand()}, src.operand(), byteOffsets.operand(), base});
}
template <class T>
CUBESIM_API void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& byteOffsets,
                        uint32_t base, cubesim_calls::Mask mask, uint8_t repeats, uint16_t dstRepStride) {
    cubesim_detail::issue(cubesim_calls::vector::Gather{cubesim_detail::masked(true, mask, repeats),
                                                        {dst.operand(), 1, dstRepStride},
                                                        src.operand(),
                                                        byteOffsets.operand(),
                                                        base});
}

/// It needs no scratch here, so it ignores any that it is given.
template <class T, int32_t dim, int32_t axis, bool isReuseSource = false>
CUBESIM_API void Broadcast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t dstShape[dim],
                           const uint32_t srcShape[dim], const LocalTensor<uint8_t>& /*scratch*/ = {}) {
    static_assert((dim == 1 || dim == 2) && axis >= 0 && axis < dim,
                  "Broadcast takes one or two dimensions, and an axis among them");
    cubesim_detail::issue(cubesim_calls::vector::Broadcast{dst.operand(), src.operand(), dim == 2 ? dstShape[0] : 1,
                                                           dstShape[dim - 1], dim == 2 ? srcShape[0] : 1,
                                                           srcShape[dim - 1]});
}
template <class T, int32_t dim, int32_t axis, bool isReuseSource = false>
CUBESIM_API void BroadCast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t dstShape[dim],
                           const uint32_t srcShape[dim], const LocalTensor<uint8_t>& scratch = {}) {
    Broadcast<T, dim, axis>(dst, src, dstShape, srcShape, scratch);
}

/// The scalar unit writes a block, and the vector unit adds to it: a block at a time, and from then on a repeat.
template <class T>
CUBESIM_API void ArithProgression(const LocalTensor<T>& dst, cubesim_detail::ScalarOf<T> first,
                                  cubesim_detail::ScalarOf<T> step, int32_t count) {
    constexpr int32_t block = 32 / sizeof(T);
    for (int32_t i = 0; i < count && i < block; ++i) dst.SetValue(i, first + step * i);
    for (int32_t done = block, lanes = block; done < count; done += lanes) {
        if (done == 8 * block) lanes = done;
        Adds(dst[done], dst[done - lanes], step * lanes, count - done < lanes ? count - done : lanes);
        PipeBarrier<PIPE_V>();
    }
}
template <class T>
CUBESIM_API void CreateVecIndex(const LocalTensor<T>& dst, cubesim_detail::ScalarOf<T> first, uint32_t count) {
    ArithProgression(dst, first, 1, count);
}

}  // namespace AscendC

/// The scalar unit's own, which needs no header on a device. A template gives way to the C library's.
template <class = void>
float sqrt(float value) {
    return __builtin_sqrtf(value);
}
