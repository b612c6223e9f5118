// Copies between global memory and a core's buffers.
#pragma once

#include "tensors.h"

namespace AscendC {

template <class T>
CUBESIM_API void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& params) {
    cubesim_detail::issue(cubesim_calls::CopyBlocks{dst.operand(), src.operand(), params});
}
template <class T>
CUBESIM_API void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& params) {
    cubesim_detail::issue(cubesim_calls::CopyBlocks{dst.operand(CacheRwMode::WRITE), src.operand(), params});
}
/// The types differ only for float16 biases, which the bias table widens.
template <class T, class U>
CUBESIM_API void DataCopy(const LocalTensor<T>& dst, const LocalTensor<U>& src, const DataCopyParams& params) {
    cubesim_detail::issue(cubesim_calls::CopyBlocks{dst.operand(), src.operand(), params});
}

template <class T>
CUBESIM_API void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, uint32_t count) {
    cubesim_detail::issue(cubesim_calls::CopyElements{dst.operand(), src.operand(), count});
}
template <class T>
CUBESIM_API void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count) {
    cubesim_detail::issue(cubesim_calls::CopyElements{dst.operand(CacheRwMode::WRITE), src.operand(), count});
}
template <class T>
CUBESIM_API void DataCopy(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count) {
    cubesim_detail::issue(cubesim_calls::CopyElements{dst.operand(), src.operand(), count});
}

template <class T>
CUBESIM_API void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Nd2NzParams& params) {
    cubesim_detail::issue(cubesim_calls::CopyToNz{dst.operand(), src.operand(), params});
}

template <class T>
CUBESIM_API void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyExtParams& params,
                             const DataCopyPadExtParams<typename LocalTensor<T>::PrimType>& padding) {
    const DataCopyPadParams bits(padding.isPad, padding.leftPadding, padding.rightPadding,
                                 cubesim_detail::bits_of(padding.paddingValue));
    cubesim_detail::issue(cubesim_calls::CopyBytes{dst.operand(), src.operand(), params, bits});
}
template <class T>
CUBESIM_API void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyExtParams& params) {
    cubesim_detail::issue(cubesim_calls::CopyBytes{dst.operand(CacheRwMode::WRITE), src.operand(), params, {}});
}
template <class T>
CUBESIM_API void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& params,
                             const DataCopyPadParams& padding) {
    const DataCopyExtParams wide(params.blockCount, params.blockLen, params.srcStride, params.dstStride, 0);
    cubesim_detail::issue(cubesim_calls::CopyBytes{dst.operand(), src.operand(), wide, padding});
}
template <class T>
CUBESIM_API void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& params) {
    DataCopyPad(dst, src, DataCopyExtParams(params.blockCount, params.blockLen, params.srcStride, params.dstStride, 0));
}

template <class T>
CUBESIM_API void InitConstValue(const LocalTensor<T>& dst,
                                const InitConstValueParams<typename LocalTensor<T>::PrimType>& params) {
    const uint64_t bits = cubesim_detail::bits_of(params.initValue);
    cubesim_detail::issue(
        cubesim_calls::FillBlocks{dst.operand(), {params.repeatTimes, params.blockNum, params.dstGap, bits}});
}

template <class T>
CUBESIM_API void SetAtomicAdd() {
    cubesim_detail::issue(cubesim_calls::SetAtomic{true, cubesim_detail::type_of<T>});
}
CUBESIM_API void SetAtomicNone() { cubesim_detail::issue(cubesim_calls::SetAtomic{false, {}}); }
CUBESIM_API void DisableDmaAtomic() { SetAtomicNone(); }

}  // namespace AscendC
