// Sums, maxima and minima: of each repeat, block or pair, and of a whole tensor.
#pragma once

#include "vector.h"

namespace cubesim::ascendc::detail {

CUBESIM_API void reduce(Opcode opcode, const Lanes& lanes, const calls::Operand& dst, int32_t dst_stride,
                        const calls::vector::Strided& src,
                        AscendC::ReduceOrder order = AscendC::ReduceOrder::ORDER_ONLY_VALUE) {
    issue(Compute{opcode, lanes, {dst, 1, dst_stride}, src, {}, 0, {}, order});
}

}  // namespace cubesim::ascendc::detail

namespace AscendC {

template <class T, bool isSetMask = true>
CUBESIM_API void WholeReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, cubesim_calls::Mask mask,
                                int32_t repeats, int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride) {
    cubesim_detail::reduce(cubesim_detail::Opcode::reduce_sum, cubesim_detail::masked(isSetMask, mask, repeats),
                           dst.operand(), dstRepStride, {src.operand(), srcBlkStride, srcRepStride});
}
template <class T, bool isSetMask = true>
CUBESIM_API void RepeatReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeats, int32_t lanes,
                                 int32_t /*dstBlkStride*/, int32_t srcBlkStride, int32_t dstRepStride,
                                 int32_t srcRepStride) {
    WholeReduceSum<T, isSetMask>(dst, src, lanes, repeats, dstRepStride, srcBlkStride, srcRepStride);
}

template <class T, bool isSetMask = true>
CUBESIM_API void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work,
                           int32_t count) {
    cubesim_detail::issue(cubesim_calls::vector::ReduceAll{cubesim_detail::Opcode::reduce_sum,
                                                           cubesim_detail::counted(count, isSetMask),
                                                           dst.operand(),
                                                           work.operand(),
                                                           {src.operand()},
                                                           false});
}
template <class T>
CUBESIM_API void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work,
                           cubesim_calls::Mask mask, int32_t repeats, int32_t srcRepStride) {
    cubesim_detail::issue(cubesim_calls::vector::ReduceAll{cubesim_detail::Opcode::reduce_sum,
                                                           cubesim_detail::masked(true, mask, repeats),
                                                           dst.operand(),
                                                           work.operand(),
                                                           {src.operand(), 1, srcRepStride},
                                                           false});
}

#define CUBESIM_EXTREME(Name, opcode)                                                                               \
    template <class T, bool isSetMask = true>                                                                       \
    CUBESIM_API void Whole##Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, cubesim_calls::Mask mask,    \
                                 int32_t repeats, int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride, \
                                 ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX) {                              \
        cubesim_detail::reduce(cubesim_detail::Opcode::opcode, cubesim_detail::masked(isSetMask, mask, repeats),    \
                               dst.operand(), dstRepStride, {src.operand(), srcBlkStride, srcRepStride}, order);    \
    }                                                                                                               \
    template <class T>                                                                                              \
    CUBESIM_API void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work,         \
                          int32_t count, bool calIndex = false) {                                                   \
        cubesim_detail::issue(cubesim_calls::vector::ReduceAll{cubesim_detail::Opcode::opcode,                      \
                                                               cubesim_detail::counted(count),                      \
                                                               dst.operand(),                                       \
                                                               work.operand(),                                      \
                                                               {src.operand()},                                     \
                                                               calIndex});                                          \
    }                                                                                                               \
    template <class T>                                                                                              \
    CUBESIM_API void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work,         \
                          cubesim_calls::Mask mask, int32_t repeats, int32_t srcRepStride, bool calIndex = false) { \
        cubesim_detail::issue(cubesim_calls::vector::ReduceAll{cubesim_detail::Opcode::opcode,                      \
                                                               cubesim_detail::masked(true, mask, repeats),         \
                                                               dst.operand(),                                       \
                                                               work.operand(),                                      \
                                                               {src.operand(), 1, srcRepStride},                    \
                                                               calIndex});                                          \
    }
CUBESIM_EXTREME(ReduceMax, reduce_max)
CUBESIM_EXTREME(ReduceMin, reduce_min)
#undef CUBESIM_EXTREME

// These take their repeats before their mask.
#define CUBESIM_PARTIAL(Name, opcode)                                                                            \
    template <class T, bool isSetMask = true>                                                                    \
    CUBESIM_API void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeats,                 \
                          cubesim_calls::Mask mask, int32_t dstRepStride, int32_t srcBlkStride,                  \
                          int32_t srcRepStride) {                                                                \
        cubesim_detail::reduce(cubesim_detail::Opcode::opcode, cubesim_detail::masked(isSetMask, mask, repeats), \
                               dst.operand(), dstRepStride, {src.operand(), srcBlkStride, srcRepStride});        \
    }
CUBESIM_PARTIAL(BlockReduceSum, block_sum)
CUBESIM_PARTIAL(BlockReduceMax, block_max)
CUBESIM_PARTIAL(BlockReduceMin, block_min)
CUBESIM_PARTIAL(PairReduceSum, pair_sum)
#undef CUBESIM_PARTIAL

/// What the last ReduceSum with a count gave.
template <class T>
CUBESIM_API T GetAccVal() {
    return cubesim_detail::from_bits<T>(cubesim_detail::issue(cubesim_calls::GetAccumulator{}));
}

}  // namespace AscendC
